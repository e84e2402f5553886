package runs

import (
	"context"
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/checkout"
)

// checkOutRef gives a new run a checkout of a ref, if it names one.
func (p *preparation) checkOutRef(ctx context.Context, ref string) error {
	switch {
	case ref == "":
		return nil
	case !gitrepo.IsRefName(ref):
		return Invalid.errorf("%q is not the name of a git ref", ref)
	case p.DryRun:
		return Invalid.errorf("a dry run fetches no ref")
	}
	return p.checkOut(ctx, &runnerv1.Checkout{Ref: ref})
}

// keepCheckout has a resume or a rerun work on the commit that `last` did, if that had a checkout.
func (p *preparation) keepCheckout(ctx context.Context, last *runnerv1.Run) error {
	switch {
	case last.GetCheckout() == nil:
		return nil
	case p.Run.GetWorkspace() != last.GetWorkspace():
		return Refused.errorf("run %s works in a checkout of its own; to move it, export it and import it", last.GetId())
	case checkout.Of(p.Home, p.Run.GetId()).Exists():
		p.Run.Checkout = last.GetCheckout()
		return nil
	}
	return p.checkOut(ctx, last.GetCheckout())
}

func (p *preparation) checkOut(ctx context.Context, want *runnerv1.Checkout) error {
	made, err := checkout.Of(p.Home, p.Run.GetId()).Make(ctx, p.Run.GetWorkspace(), want)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		// The remote may be away for a moment, or not have the ref yet.
		return &Error{Kind: Refused, Message: fmt.Sprintf("cannot check out %s: %v", want.GetRef(), err), Detail: &errdetails.RetryInfo{}}
	}
	p.Run.Checkout = made
	p.notice(false, "The run works in a clean checkout of %s, at %.12s, whose settings are not trusted.", made.GetRef(), made.GetCommit())
	return nil
}

// tidyCheckout removes a run's checkout unless it holds something that the run made. It reports whether none is left.
func tidyCheckout(ctx context.Context, home string, run *runnerv1.Run) (gone bool) {
	if run.GetCheckout() == nil {
		return true
	}
	// Worktrees keep their commits in the checkout's repository.
	hasWorktrees := worktree.NewSet(home, run.Folder(), run.GetId()).HasWorktrees()
	return !hasWorktrees && checkout.Of(home, run.GetId()).RemoveIfUntouched(ctx, run.GetCheckout().GetCommit())
}

// CheckApplicable refuses to merge the changes of a run that has a checkout. They would land there, and never reach the project.
func (c *Changes) CheckApplicable(ctx context.Context, id string) error {
	stored, err := c.store.Runs.Get(ctx, id)
	if err != nil || stored.Run.GetCheckout() == nil {
		return err
	}
	return Refused.errorf(
		"run %s worked in a checkout of %s, not in the project; read its changes as a patch, and give that to `git apply`",
		id, stored.Run.GetCheckout().GetRef())
}
