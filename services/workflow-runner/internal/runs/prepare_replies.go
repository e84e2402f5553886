package runs

import (
	"cmp"
	"context"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/replies"
)

// chooseReplies settles where the attempt's agents take stored replies from. It needs the settings.
func (p *preparation) chooseReplies(ctx context.Context, policy *runnerv1.Policy) error {
	run := p.Run
	if run.GetReplay() == "" {
		if run.Reuse = p.Snapshot.GetReuse(); policy != nil && policy.Reuse != nil {
			run.Reuse = policy.GetReuse()
		}
		return nil
	}
	if policy.GetReuse() || len(run.GetFresh()) > 0 {
		return Invalid.errorf("a replay asks no model, so it takes no reuse and no fresh labels")
	}
	recorded, err := p.Store.Runs.Get(ctx, run.GetReplay())
	if err != nil {
		return err
	}
	run.Model = cmp.Or(recorded.Run.GetModel(), run.GetModel())
	p.Replay, err = replies.LoadReplay(ctx, p.Store, run.GetReplay())
	return err
}
