package plaintext_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/pkg/plaintext"
)

func TestAByteOrderMarkNamesTheEncoding(t *testing.T) {
	long := strings.Repeat("é\n", 5000)
	for file, want := range map[string]string{
		"": "", "a": "a", "é\r\n": "é\r\n", "\uFEFF": "", "\uFEFF" + long: long,
		"\xff\xfe\xe9\x00\n\x00": "é\n", "\xfe\xff\x00\xe9\x00\n": "é\n", "caf\xe9": "caf\xe9",
	} {
		if got := plaintext.Decode([]byte(file)); got != want {
			t.Errorf("Decode(%.20q) = %.20q, want %.20q", file, got, want)
		}
	}
}

func TestAnotherEncodingIsNamedByLine(t *testing.T) {
	for _, text := range []string{"ok\ncaf\xe9\n", "ok\na\x00b\x00"} {
		if err := plaintext.Check(text); err == nil || !strings.HasPrefix(err.Error(), "line 2 ") {
			t.Errorf("Check(%q) = %v, want line 2 named", text, err)
		}
	}
	if err := plaintext.Check("é\r\n"); err != nil {
		t.Error(err)
	}
}
