package origin_test

import (
	"net/http/httptest"
	"testing"

	"github.com/skein/skein/services/gateway/internal/origin"
)

func TestOffLoopbackAnyHostButOnlyItsOwnOrigin(t *testing.T) {
	for from, want := range map[string]bool{"https://skein.example": true, "http://localhost:4170": false, "null": false, "": false} {
		r := httptest.NewRequest("GET", "http://skein.example/v1/server", nil)
		r.Header.Set("Origin", from)
		if got := (origin.Policy{}).Admit(httptest.NewRecorder(), r); got != want {
			t.Errorf("the origin %q: admitted is %t", from, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"http://localhost:5173/", "HTTPS://A.example:443", "http://[::1]:80", "null", "*", "http://a@b", "http://a/b?c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		from, err := origin.Parse(given)
		if err != nil {
			return
		}
		for sent, want := range map[string]bool{from: true, "null": false, from + ".other.example": false} {
			r := httptest.NewRequest("GET", "http://localhost:4170/", nil)
			r.Header.Set("Origin", sent)
			if got := (origin.Policy{LoopbackPort: "4170", Origins: []string{from}}).Admit(httptest.NewRecorder(), r); got != want {
				t.Errorf("with %q allowed, %q: admitted is %t", given, sent, got)
			}
		}
	})
}
