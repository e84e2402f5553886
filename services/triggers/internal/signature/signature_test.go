package signature

import (
	"errors"
	"net/http"
	"testing"
	"time"
)

// The example in GitHub's guide to validating webhook deliveries.
func TestGitHubsExample(t *testing.T) {
	const secret = "It's a Secret to Everybody"
	header := http.Header{gitHubHeader: {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}
	if _, err := Verify(header, secret, []byte("Hello, World!")); err != nil {
		t.Error(err)
	}
	if _, err := Verify(header, secret, []byte("Hello, World?")); !errors.Is(err, ErrMismatch) {
		t.Errorf("another body: %v, want a mismatch", err)
	}
}

func TestStandardWebhooks(t *testing.T) {
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	for name, c := range map[string]struct {
		signedWith string
		age        time.Duration
		want       error
	}{
		"fresh": {secret, 0, nil}, "old": {secret, time.Hour, ErrMismatch}, "unsigned": {"", 0, ErrMismatch},
		"another secret": {"some other plain secret", 0, ErrMismatch},
	} {
		header := http.Header{}
		if err := Sign(header, c.signedWith, "msg_1", time.Now().Add(-c.age), []byte("{}")); err != nil {
			t.Fatal(err)
		}
		if _, err := Verify(header, secret, []byte("{}")); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
}
