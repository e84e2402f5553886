package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	maxKeyBytes = 255
	// twinPause is how often a start looks whether another with its key has stored the run, or has failed.
	twinPause = 50 * time.Millisecond
)

// startOnce starts the run of an idempotency key, or finds it. The run's id is made from the key, and its lease
// is taken before anything is prepared. So of two starts with one key, one waits for the other, or for its death.
func (l *Launcher) startOnce(ctx context.Context, req *runnerv1.StartRunRequest) (*runnerv1.Run, error) {
	if len(req.GetIdempotencyKey()) > maxKeyBytes {
		return nil, Invalid.errorf("an idempotency key has at most %d bytes", maxKeyBytes)
	}
	person := rpc.CallerOf(ctx).Person
	id := runID(fmt.Sprintf("%q %d %q %q", person.GetName(), person.GetRole(), req.GetWorkspace(), req.GetIdempotencyKey()))
	digest, err := requestDigest(req)
	if err != nil {
		return nil, err
	}
	for {
		switch at, err := l.locator.locate(ctx, id); {
		case err == nil && at.Run.GetRequestDigest() != digest:
			return nil, Refused.errorf("the idempotency key has started run %s, with another request", id)
		case err == nil:
			return at.shown(), nil
		case !errors.Is(err, journal.ErrRunNotFound):
			return nil, err
		}
		h, err := l.reserve(ctx, id)
		if err == nil {
			return l.startReserved(ctx, h, req, digest)
		} else if !errors.Is(err, ErrLive) && !errors.Is(err, ownership.ErrTaken) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(twinPause):
		}
	}
}

// requestDigest leaves out the actor, which differs if a retry comes from another machine.
func requestDigest(req *runnerv1.StartRunRequest) (string, error) {
	if req = proto.CloneOf(req); req.GetOrigin() != nil {
		req.Origin.Actor = ""
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(req)
	return files.Digest(encoded), err
}

// reserve takes the lease on an id that has no run. It fails with ErrLive or ErrTaken if another start was quicker.
func (l *Launcher) reserve(ctx context.Context, id string) (_ *holding, err error) {
	h, err := l.held.add(ctx, id)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.held.release(h)
		}
	}()
	previous, err := l.store.Leases.Holder(ctx, id)
	if err != nil {
		return nil, err
	}
	if elsewhere, err := l.store.Leases.Elsewhere(ctx, previous); err != nil {
		return nil, err
	} else if elsewhere {
		return nil, ownership.ErrTaken
	}
	if err := h.lease.Take(ctx, previous); err != nil {
		return nil, err
	}
	switch _, err := l.store.Runs.Get(ctx, id); {
	case err == nil:
		return nil, ownership.ErrTaken
	case !errors.Is(err, journal.ErrRunNotFound):
		return nil, err
	}
	return h, nil
}

func (l *Launcher) startReserved(ctx context.Context, h *holding, req *runnerv1.StartRunRequest, digest string) (*runnerv1.Run, error) {
	p, err := l.preparer.start(ctx, h.lease.ID, req, false)
	if err != nil {
		l.held.release(h)
		return nil, err
	}
	p.Run.RequestDigest = digest
	return l.launch(ctx, h, p)
}
