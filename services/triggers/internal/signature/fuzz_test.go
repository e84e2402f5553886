package signature

import (
	"net/http"
	"testing"
	"time"
)

func FuzzASignatureHoldsOnlyForItsBody(f *testing.F) {
	f.Add("secret", "msg_1", []byte(`{"a":1}`), "v1,AAAA v2,")
	f.Add("whsec_c2VjcmV0", "a.b", []byte("\xff\x00"), "sha256=")
	f.Fuzz(func(t *testing.T, secret, id string, body []byte, madeUp string) {
		if secret == "" || id == "" || CheckSecret(secret) != nil {
			return
		}
		header := http.Header{}
		if err := Sign(header, secret, id, time.Now(), body); err != nil {
			t.Fatal(err)
		}
		if _, err := Verify(header, secret, body); err != nil {
			t.Fatalf("a signed delivery is refused: %v", err)
		}
		other := append(body[:len(body):len(body)], ' ')
		if _, err := Verify(header, secret, other); err == nil {
			t.Fatal("another body passes")
		}
		for _, name := range []string{"Webhook-Signature", gitHubHeader} {
			header.Set(name, madeUp)
			if _, err := Verify(header, secret, other); err == nil {
				t.Fatalf("%s: %q passes", name, madeUp)
			}
		}
	})
}
