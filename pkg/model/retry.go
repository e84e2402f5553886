package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
	"github.com/skein/skein/pkg/plaintext"
)

const (
	maxStalls = 3
	// minTries keeps one slow failure from using up all the patience.
	minTries = 6
	// singledOutAfter is how many times the patience a request may fail for while others succeed.
	singledOutAfter = 5
)

// retries tracks one request's failures.
type retries struct {
	client *Client
	first  time.Time
	tries  int
	stalls int
}

// wait returns nil once the request should be sent again, or else why it should not.
func (s *retries) wait(ctx context.Context, r *Request, f *wire.Fault) error {
	patience := s.client.pool.Patience
	switch {
	case f.Kind == wire.Stalled:
		if s.stalls++; s.stalls < maxStalls {
			return nil
		}
		return &Rejection{Reason: fmt.Sprintf("%s stalled %d times: %s", s.client, maxStalls, f.Message)}
	case f.Kind == wire.Rejected, f.Kind == wire.Overflowed, f.Kind == wire.Malformed:
		return &Rejection{Reason: s.client.describe(f), Overflow: f.Kind == wire.Overflowed, Malformed: f.Kind == wire.Malformed}
	case !f.Transient():
		return s.client.outage(f)
	case f.Wait > patience.Reset:
		outage := s.client.outage(f)
		outage.Cause += fmt.Sprintf(" (it resets at %s)", time.Now().Add(f.Wait).Format("2006-01-02 15:04 MST"))
		return outage
	case f.Wait > longestHold:
		// The endpoint has said when it will be back, and the limiter waits for that.
		s.tries = 0
		return nil
	}

	if s.tries++; s.tries == 1 {
		s.first = time.Now()
	}
	if err := s.exhausted(f); err != nil {
		return err
	}
	backoff := patience.Backoff << min(s.tries-1, 6)
	delay := max(f.Wait, backoff/2) + rand.N(backoff/2+1)
	return r.sleep(ctx, delay, fmt.Sprintf("%s; trying again in %s", s.client.reason(f, inPassing), delay.Round(100*time.Millisecond)))
}

func (s *retries) exhausted(f *wire.Fault) error {
	patience, answered := s.client.pool.Patience, s.client.limiter.lastAnswer()
	limit := patience.Down
	switch {
	case f.Kind == wire.OverQuota:
		limit = patience.Quota
	case f.Kind != wire.Unavailable:
		limit = patience.Throttled
	case answered.IsZero():
		limit = patience.Cold
	}
	switch failing := time.Since(s.first); {
	case s.tries < minTries || failing < limit:
		return nil
	case time.Since(answered) >= limit:
		return s.client.outage(f)
	case f.Kind == wire.Unavailable && failing >= singledOutAfter*limit:
		return &Rejection{Reason: fmt.Sprintf("%s (%d times, while other requests succeeded)", s.client.describe(f), s.tries)}
	}
	return nil
}

func (c *Client) outage(f *wire.Fault) *Outage {
	kind := map[wire.Kind]OutageKind{
		wire.Throttled: Throttled, wire.OverQuota: NoCredit, wire.NoCredit: NoCredit, wire.BadKey: BadKey,
		wire.UnknownModel: UnknownModel, wire.NoTools: NoTools, wire.BadAddress: BadAddress,
	}[f.Kind] // any other is Down
	return &Outage{Kind: kind, Cause: c.describe(f)}
}

func (c *Client) describe(f *wire.Fault) string { return c.place + ": " + c.reason(f, 500) }

// inPassing is how much of an endpoint's words a line of progress quotes.
const inPassing = 80

// reason gives the status and the endpoint's words, on one line and without credentials.
func (c *Client) reason(f *wire.Fault, longest int) string {
	words := plaintext.ClipBytes(plaintext.OneLine(c.redact(f.Message)), longest)
	if words == "" {
		return f.Error()
	}
	words = strings.ToValidUTF8(words, "")
	if f.Status == 0 && f.Kind == wire.NoTools {
		return words // the answer itself was whole
	}
	return f.Error() + ": " + words
}
