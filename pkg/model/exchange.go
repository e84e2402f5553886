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
)

const (
	maxErrorBytes = 64 << 10
	// drainFor is how long a finished response has to end, so that its connection can be reused.
	drainFor = 250 * time.Millisecond
)

// body is a request in pieces, which other requests share.
type body [][]byte

func (b body) size() (n int64) {
	for _, piece := range b {
		n += int64(len(piece))
	}
	return n
}

func (b body) open() (io.ReadCloser, error) {
	// net/http sends the headers in a packet of their own unless it knows that the body is in memory.
	if b.size() < writeBuffer {
		return io.NopCloser(bytes.NewReader(slices.Concat(b...))), nil
	}
	pieces := net.Buffers(slices.Clone(b))
	return io.NopCloser(&pieces), nil
}

// exchange sends one request and reads its response. With a fault, the draft is what came before it.
func (c *Client) exchange(ctx context.Context, r *Request, body body) (*draft, *fault) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := r.Stall
	if stall <= 0 {
		stall = 1 << 62
	}
	watchdog := time.AfterFunc(stall, cancel)
	defer watchdog.Stop()
	broken := func(err error) *fault {
		if ctx.Err() != nil {
			return &fault{kind: stalled, message: fmt.Sprintf("no progress for %s", stall)}
		}
		return transportFault(err)
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, nil)
	if err != nil {
		return nil, broken(err)
	}
	request.Header, request.ContentLength, request.GetBody = c.header, body.size(), body.open
	request.Body, _ = body.open()
	response, err := c.pool.http.Do(request)
	if err != nil {
		return nil, broken(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		said, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough to go on
		return nil, classify(response.StatusCode, response.Header, said)
	}

	reply := &draft{progress: func(activity Activity) {
		watchdog.Reset(stall)
		r.observe(activity)
	}}
	if err := readReply(response.Body, c.protocol.newDecoder(reply), reply); err != nil {
		failed, ok := errors.AsType[*fault](err)
		if !ok {
			return reply, broken(err)
		}
		failed.wait = max(failed.wait, waitInHeader(response.Header))
		return reply, failed
	}
	watchdog.Reset(drainFor)
	_, _ = io.Copy(io.Discard, response.Body)
	return reply, nil
}

func transportFault(err error) *fault {
	// A url.Error quotes the address, which may hold a key.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	f := &fault{kind: unavailable, message: err.Error()}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		f.kind = badAddress
	}
	return f
}
