// Package changes answers the calls that read, apply and discard changes, for the runner and the session service alike.
package changes

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const (
	testTimeoutMs = 2 * 60 * 60 * 1000
	// testOutputBytes is how much of the end of each of a test's outputs is kept.
	testOutputBytes = 32 << 10
)

// ReasonHooks marks the error of an apply that git's hooks stopped, and that would go ahead without them.
const ReasonHooks = "commit_hooks"

// Handler answers one call about one run or session. Its errors are gRPC statuses.
type Handler struct {
	Review worktree.Review
	// Settings gives those of the workspace, as they are for the caller.
	Settings func(context.Context) (*configv1.Snapshot, error)
	Audit    func(context.Context, *auditv1.Entry) error
}

// Get describes the named changes, or all.
func (h Handler) Get(ctx context.Context, req *changesv1.GetChangesRequest) (*changesv1.GetChangesResponse, error) {
	defer h.Review.Set.Close(ctx)
	changes, err := h.Review.Changes(ctx, req.GetCalls(), req.GetPatches())
	return &changesv1.GetChangesResponse{Changes: changes, SetAside: h.Review.Set.SetAside()}, toStatus(err)
}

// Discard drops the named changes, or all.
func (h Handler) Discard(ctx context.Context, req *changesv1.DiscardChangesRequest) (*changesv1.DiscardChangesResponse, error) {
	defer h.Review.Set.Close(ctx)
	discarded, err := h.Review.Discard(ctx, req.GetCalls())
	if err != nil {
		return nil, toStatus(err)
	}
	return &changesv1.DiscardChangesResponse{Discarded: discarded}, h.audit(ctx, "changes.discard", discarded, "")
}

// Apply merges changes into the checkout.
func (h Handler) Apply(ctx context.Context, req *changesv1.ApplyChangesRequest) (*changesv1.ApplyChangesResponse, error) {
	defer h.Review.Set.Close(ctx)
	snapshot, err := h.Settings(ctx)
	if err != nil {
		return nil, err
	}
	options := worktree.ApplyOptions{
		Commit: req.GetCommit(), Branch: req.GetBranch(), Message: req.GetMessage(), Resolve: req.GetResolve(),
		// Hooks run with the rights of the server's user, which a member does not have.
		Trusted: snapshot.GetTrusted() && !snapshot.GetMember(), NoVerify: req.GetNoVerify(),
	}
	// A person who asks for something has approved it, so only what the policy denies outright is refused.
	policy := rules.New(snapshot)
	policy.SetMode(rules.ModeYolo)
	options.RunHook = func(ctx context.Context, root, dir string, argv []string) (*changesv1.TestResult, error) {
		return runApproved(ctx, snapshot, policy, "cd "+tools.CommandLine(dir)+" && "+tools.CommandLine(argv...), root)
	}
	if req.GetTest() != "" {
		options.Test = func(ctx context.Context, root string) (*changesv1.TestResult, error) {
			return runApproved(ctx, snapshot, policy, req.GetTest(), root)
		}
	}
	if snapshot.GetMember() {
		// The checkout is the server's, so a member changes no more of it than their agents could.
		options.Approve = func(ctx context.Context, paths []string) error {
			return refusal(ctx, policy, &agentv1.Action{Tool: rules.ToolEdit, Kind: agentv1.ActionKind_ACTION_KIND_EDIT, Paths: paths})
		}
	}
	outcome, err := h.Review.Apply(ctx, req.GetCalls(), options)
	if err != nil {
		return nil, toStatus(err)
	}
	return &changesv1.ApplyChangesResponse{Outcome: outcome}, h.audit(ctx, "changes.apply", outcome.GetApplied(), req.GetTest())
}

func refusal(ctx context.Context, policy *rules.Policy, action *agentv1.Action) error {
	decision := policy.Decide(action)
	if decision.Verdict == rules.Deny || decision.NeedsAdmin && rpc.CallerOf(ctx).Person.IsLimited() {
		return errors.New("nothing was applied: " + decision.Reason)
	}
	return nil
}

// runApproved runs a test or a hook as an approved exec() would.
func runApproved(
	ctx context.Context, snapshot *configv1.Snapshot, policy *rules.Policy, command, root string,
) (*changesv1.TestResult, error) {
	kit := agent.NewKit(snapshot, nil, policy)
	defer kit.Close()
	action, run := tools.ExecApproved(kit.Env(root), &scriptv1.Exec{Command: command, TimeoutMs: testTimeoutMs})
	if err := refusal(ctx, policy, action); err != nil {
		return nil, err
	}
	result, err := run(ctx)
	if err == nil && result.Refusal != nil {
		result.ExitCode, result.Stderr = max(result.ExitCode, 1), result.Stderr+"\n("+result.Refusal.GetReason()+")"
	}
	return &changesv1.TestResult{ExitCode: int32(result.ExitCode), Output: end(result.Stdout) + end(result.Stderr)}, err
}

func end(output string) string {
	if len(output) > testOutputBytes {
		output = "…" + output[len(output)-testOutputBytes:]
	}
	return plaintext.Valid(output)
}

// audit records what was done, or the test that ran although nothing was.
func (h Handler) audit(ctx context.Context, action string, changes []*changesv1.Change, test string) error {
	var subjects []string
	if test != "" {
		subjects = append(subjects, "test: "+test)
	}
	for _, change := range changes {
		subjects = append(subjects, change.GetLabel())
	}
	if len(subjects) == 0 {
		return nil
	}
	return h.Audit(context.WithoutCancel(ctx), &auditv1.Entry{Action: action, Subject: strings.Join(subjects, "; ")})
}

// toStatus passes the text on, which is git's or names a file of the project: the caller can act on it.
func toStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case errors.Is(err, worktree.ErrHooks):
		return rpc.Reasoned(codes.FailedPrecondition, ReasonHooks, plaintext.Valid(err.Error()))
	case errors.Is(err, worktree.ErrNoSuchChange):
		return status.Error(codes.NotFound, plaintext.Valid(err.Error()))
	}
	return status.Error(codes.FailedPrecondition, plaintext.Valid(err.Error()))
}
