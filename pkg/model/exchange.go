package model

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
)

const (
	maxErrorBytes = 64 << 10
	// drainFor is how long a finished response has to end, so that its connection can be reused.
	drainFor = 250 * time.Millisecond
	// silentStalls is how many times the stall limit a model may think in silence.
	silentStalls = 10
)

// envelope is a request that is ready to go.
type envelope struct {
	route *route
	key   string
	body  wire.Pieces
	// begun runs whenever the model is seen to work.
	begun func()
}

func (e envelope) openBody() (io.ReadCloser, error) {
	// net/http sends the headers in a packet of their own unless it knows that the body is in memory.
	if e.body.Size() < writeBuffer {
		return io.NopCloser(bytes.NewReader(e.body.Bytes())), nil
	}
	pieces := net.Buffers(slices.Clone(e.body))
	return io.NopCloser(&pieces), nil
}

// exchange sends one request and reads its response. With a fault, the draft is what came before it.
func (c *Client) exchange(ctx context.Context, r *Request, e envelope) (*wire.Draft, *wire.Fault) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const never = 10 * 365 * 24 * time.Hour
	stall := r.Stall
	if stall <= 0 || stall > never {
		stall = never
	}
	limit := stall
	watchdog := time.AfterFunc(stall, cancel)
	defer watchdog.Stop()
	broken := func(err error) *wire.Fault {
		if ctx.Err() != nil {
			return &wire.Fault{Kind: wire.Stalled, Message: fmt.Sprintf("no progress for %s", limit)}
		}
		return transportFault(err)
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.route.url, nil)
	if err != nil {
		return nil, broken(err)
	}
	request.Header, request.ContentLength, request.GetBody = c.header(e.route, e.key), e.body.Size(), e.openBody
	request.Body, _ = e.openBody()
	response, err := c.pool.http.Do(request)
	if err != nil {
		return nil, broken(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		said, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough to go on
		return nil, wire.Classify(response.StatusCode, response.Header, said)
	}

	reply := &wire.Draft{Progress: func(p wire.Progress) {
		if limit = stall; p.Silent {
			limit *= silentStalls
		}
		watchdog.Reset(limit)
		e.begun()
		r.observe(Activity{Text: p.Doing, TextDelta: p.Text, ReasoningDelta: p.Reasoning})
	}}
	if err := e.route.protocol.Read(response, reply); err != nil {
		failed, ok := errors.AsType[*wire.Fault](err)
		if !ok {
			return reply, broken(err)
		}
		failed.Wait = max(failed.Wait, wire.WaitInHeader(response.Header))
		return reply, failed
	}
	if dropped := c.checkToolsArrived(ctx, r, e, response.Header); dropped != nil {
		return reply, dropped
	}
	watchdog.Reset(drainFor)
	_, _ = io.Copy(io.Discard, response.Body)
	return reply, nil
}

func transportFault(err error) *wire.Fault {
	// A url.Error quotes the address, which may hold a key.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	f := &wire.Fault{Kind: wire.Unavailable, Message: err.Error()}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		f.Kind = wire.BadAddress
	}
	return f
}
