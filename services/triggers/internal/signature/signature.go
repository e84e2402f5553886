// Package signature signs and checks webhooks, in the Standard Webhooks form and in GitHub's.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/skein/skein/pkg/files"
)

const gitHubHeader = "X-Hub-Signature-256"

// ErrMismatch is a delivery that is unsigned, signed with another secret, or too old.
var ErrMismatch = errors.New("the signature is missing or does not match")

// standardKey takes a secret of the form whsec_BASE64 as that specification does, and any other as its own bytes.
func standardKey(secret string) (*standard.Webhook, error) {
	if !strings.HasPrefix(secret, "whsec_") {
		return standard.NewWebhookRaw([]byte(secret))
	}
	key, err := standard.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("a secret that starts with whsec_ must go on in base64")
	}
	return key, nil
}

// CheckSecret fails on a secret that nothing can be signed with.
func CheckSecret(secret string) error {
	_, err := standardKey(secret)
	return err
}

// Sign adds the Standard Webhooks headers. With no secret it leaves out the signature.
func Sign(header http.Header, secret, id string, now time.Time, body []byte) error {
	header.Set(standard.HeaderWebhookID, id)
	header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if secret == "" {
		return nil
	}
	key, err := standardKey(secret)
	if err != nil {
		return err
	}
	signed, err := key.Sign(id, now, body)
	header.Set(standard.HeaderWebhookSignature, signed)
	return err
}

// Verify checks a delivery, and gives a digest that is the same for each repeat of it.
func Verify(header http.Header, secret string, body []byte) (delivery string, err error) {
	if given := header.Get(gitHubHeader); given != "" {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		if !hmac.Equal([]byte(strings.ToLower(given)), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
			return "", ErrMismatch
		}
		// GitHub signs only the body, so anyone could send it again under a new delivery id.
		return files.Digest(body), nil
	}
	key, err := standardKey(secret)
	if err != nil {
		return "", err
	}
	switch err := key.Verify(body, header); {
	case errors.Is(err, standard.ErrMessageTooOld), errors.Is(err, standard.ErrMessageTooNew):
		return "", fmt.Errorf("%w: its timestamp is over five minutes from this server's clock", ErrMismatch)
	case err != nil:
		return "", ErrMismatch
	}
	return files.Digest([]byte(header.Get(standard.HeaderWebhookID))), nil
}
