package worktree

import (
	"context"

	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// Discard removes the named changes, or all, with their worktrees and branches. If one is in use, it removes none.
func (v Review) Discard(ctx context.Context, names []string) ([]*changesv1.Change, error) {
	c, selected, err := v.load(ctx, names)
	if err != nil {
		return nil, err
	}
	var held reservation
	defer held.release()
	var doomed []*change
	for _, ch := range selected {
		switch {
		case !ch.open():
		case held.take(ch):
			doomed = append(doomed, ch)
		case ch.state == Working:
			return nil, errInUse(ch)
		}
	}
	// A worktree that can no longer be read can still be dropped.
	_ = captureAll(ctx, c, doomed)
	for _, ch := range doomed {
		ch.state = Discarded
	}
	described, err := describeAll(ctx, c, doomed, nil)
	if err != nil {
		return nil, err
	}
	for _, ch := range doomed {
		how := discarded
		if ch.isEmpty() {
			how = unchanged
		}
		if err := v.Set.remover.end(ctx, c, ch.record, ch.work, how); err != nil {
			return nil, err
		}
	}
	return described, nil
}
