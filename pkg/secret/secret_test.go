package secret

import (
	"slices"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	Add("none", " sk-first ", "sk-first-and-longer", `pass"word`)
	got := Redact(`none sk-first sk-first-and-longer pass"word {"error": "pass\"word"}`)
	if want := `none [redacted] [redacted] [redacted] {"error": "[redacted]"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCredentialsInTheEnvironment(t *testing.T) {
	for variable, want := range map[string]string{
		"OPENAI_API_KEY=sk-a=b":                                      "sk-a=b",
		"PGPASSWORD=hunter2":                                         "hunter2",
		"SKEIN_DATABASE_URL=postgres://me:p%40ss@db/skein":           "p@ss",
		"SKEIN_DATABASE_URL=postgres://db/skein?password=p1&user=me": "p1",
		"SKEIN_DATABASE_URL=host=db password = 'two words' user=me":  "two words",
		"SKEIN_DATABASE_URL=postgres://me@db:5432/skein":             "",
		"SKEIN_TLS_KEY=/etc/key.pem":                                 "",
		"QWEN_CODE_MAX_TOKENS=1000000":                               "",
	} {
		found := InEnvironment([]string{variable})
		if want == "" && len(found) > 0 || want != "" && !slices.Contains(found, want) {
			t.Errorf("in %s: found %q, want %q", variable, found, want)
		}
	}
}

func FuzzPasswords(f *testing.F) {
	f.Add("p%zz/@:")
	f.Fuzz(func(t *testing.T, password string) {
		found := passwords("postgres://me:" + password + "@db/skein")
		if !strings.Contains(password, "\n") && !slices.Contains(found, password) {
			t.Errorf("found %q, not %q", found, password)
		}
	})
}
