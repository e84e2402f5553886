package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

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
func (s *retries) wait(ctx context.Context, r *Request, f *fault) error {
	patience := s.client.pool.Patience
	switch {
	case f.kind == stalled:
		if s.stalls++; s.stalls < maxStalls {
			return nil
		}
		return &Rejection{Reason: fmt.Sprintf("%s stalled %d times: %s", s.client, maxStalls, f.message)}
	case f.kind == rejected, f.kind == overflowed:
		return &Rejection{Reason: s.client.describe(f), Overflow: f.kind == overflowed}
	case !f.transient():
		return s.client.outage(f)
	case f.wait > patience.Reset:
		outage := s.client.outage(f)
		outage.Cause += fmt.Sprintf(" (it resets at %s)", time.Now().Add(f.wait).Format("2006-01-02 15:04 MST"))
		return outage
	case f.wait > longestHold:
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
	delay := max(f.wait, backoff/2) + rand.N(backoff/2+1)
	return r.sleep(ctx, delay, fmt.Sprintf("%s; trying again in %s", s.client.reason(f, inPassing), delay.Round(100*time.Millisecond)))
}

func (s *retries) exhausted(f *fault) error {
	patience, answered := s.client.pool.Patience, s.client.limiter.lastAnswer()
	limit := patience.Down
	switch {
	case f.kind == overQuota:
		limit = patience.Quota
	case f.kind != unavailable:
		limit = patience.Throttled
	case answered.IsZero():
		limit = patience.Cold
	}
	switch failing := time.Since(s.first); {
	case s.tries < minTries || failing < limit:
		return nil
	case time.Since(answered) >= limit:
		return s.client.outage(f)
	case f.kind == unavailable && failing >= singledOutAfter*limit:
		return &Rejection{Reason: fmt.Sprintf("%s (%d times, while other requests succeeded)", s.client.describe(f), s.tries)}
	}
	return nil
}

func (c *Client) outage(f *fault) *Outage { return &Outage{Kind: f.outageKind(), Cause: c.describe(f)} }

func (c *Client) describe(f *fault) string { return c.place + ": " + c.reason(f, 500) }

// inPassing is how much of an endpoint's words a line of progress quotes.
const inPassing = 80

// reason gives the status and the endpoint's words, on one line and without credentials.
func (c *Client) reason(f *fault, longest int) string {
	words := plaintext.ClipBytes(plaintext.OneLine(c.redact(f.message)), longest)
	if words == "" {
		return f.Error()
	}
	return f.Error() + ": " + strings.ToValidUTF8(words, "")
}
