package runs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/skein/skein/pkg/hooks"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
)

// preparation is an attempt that has not started yet. Making one stores nothing, so a start or resume that fails damages nothing.
type preparation struct {
	engine.Setup
	// modeCeiling, if set, is the most permissive approval mode that the attempt may have.
	// Unlike the policy's mode, it is not stored, so later attempts do not inherit it.
	modeCeiling string
	// outsideChanges are the files that changed since the run stopped.
	outsideChanges []string
	// appliedNote says which of them come from applying the run's changes; empty if none does.
	appliedNote string
}

// discardOn closes the script's process, and removes a new run's checkout, if the preparation has failed.
func (p *preparation) discardOn(err *error) {
	if *err != nil {
		p.Script.Close()
	}
	if *err != nil && p.Run.GetAttempt() == 1 {
		tidyCheckout(context.Background(), p.Home, p.Run)
	}
}

func (p *preparation) notice(warning bool, format string, args ...any) {
	p.Notices = append(p.Notices, &runnerv1.LogLine{Text: fmt.Sprintf(format, args...), Warning: warning, System: true})
}

// complete reads the settings and compiles the script. The settings come first, while the script's
// process is still booting, but a fault in the script is named ahead of theirs.
func (p *preparation) complete(ctx context.Context, policy *runnerv1.Policy, onDisk bool) error {
	unconfigured := p.configure(ctx, policy)
	return cmp.Or(p.compile(ctx, onDisk), unconfigured)
}

// configure reads the settings that hold for the whole attempt.
func (p *preparation) configure(ctx context.Context, policy *runnerv1.Policy) error {
	for _, rule := range policy.GetAllow() {
		if err := rules.Validate(rule); err != nil {
			return Invalid.errorf("allow rule %q: %v", rule, err)
		}
	}
	caps := policy.GetCaps()
	if caps.GetMaxTotalTokens() < 0 || !(caps.GetMaxCost() >= 0) || policy.GetBudget() < 0 {
		return Invalid.errorf("a cap or a budget cannot be negative")
	}
	answer, err := p.Config.GetSnapshot(rpc.WithPerson(ctx, p.Run.GetOwner()), &configv1.GetSnapshotRequest{
		Workspace: p.Run.GetWorkspace(), Model: policy.GetModel(), ApprovalMode: policy.GetApprovalMode(), Allow: policy.GetAllow(),
		Executor: policy.GetExecutor(),
		Checkout: p.Run.GetCheckout().GetPath(),
	})
	if err != nil {
		return err
	}
	snapshot := answer.GetSnapshot()
	if reason := snapshot.GetHostsDisabledReason(); reason != "" {
		return Refused.errorf("%s", reason)
	}
	if caps, err = capsWithin(snapshot.GetCeilings(), caps); err != nil {
		return err
	}
	if err := p.checkDailyCost(ctx, snapshot.GetCeilings().GetMaxDailyCost()); err != nil {
		return err
	}
	if err := p.checkWorkers(snapshot, policy, caps); err != nil {
		return err
	}
	for _, warning := range snapshot.GetWarnings() {
		p.notice(true, "%s", warning)
	}
	if warning := hooks.WarningWithoutSession(snapshot.GetHooks()); warning != "" && p.Run.GetOrigin().GetSessionId() == "" {
		p.notice(true, "%s", warning)
	}
	if p.modeCeiling != "" {
		snapshot.Permissions.ApprovalMode = rules.Stricter(snapshot.GetPermissions().GetApprovalMode(), p.modeCeiling)
	}
	p.Snapshot, p.Resume.Policy = snapshot, policy
	if p.Run.Caps = caps; p.Run.GetCheckout() == nil {
		p.Run.Workspace = snapshot.GetWorkspace()
	}
	p.Run.ApprovalMode = snapshot.GetPermissions().GetApprovalMode()
	p.Run.Model = cmp.Or(snapshot.GetDefaultExecutor(), snapshot.GetModels().GetDefaultModel())
	operators, callers := snapshot.GetLimits().GetMaxOutputTokens(), policy.GetBudget()
	p.Run.Budget = min(cmp.Or(operators, callers), cmp.Or(callers, operators))
	p.Run.FindingsPath = policy.GetFindingsPath()
	return p.chooseReplies(ctx, policy)
}

func (p *preparation) checkModel(snapshot *configv1.Snapshot, caps *runnerv1.Caps) error {
	if missing := snapshot.GetModels().GetMissingEndpoint(); missing != "" && !p.DryRun && p.Run.GetReplay() == "" {
		return Refused.errorf("%s", missing)
	}
	addStandInModel(snapshot)
	chosen, _, err := model.Resolve(snapshot.GetModels(), "")
	if err != nil {
		return Refused.errorf("%s", err.Error())
	}
	if caps.GetMaxCost() > 0 && !model.Priced(chosen) {
		return Refused.errorf("a cap on cost needs a price for the model %q: set one under skein.prices", chosen.GetId())
	}
	return nil
}

func (p *preparation) setArgs(text string, literal bool) error {
	args, decoded, err := readArgs(text, literal)
	if decoded {
		p.notice(false, "args came as a string that holds JSON, and were decoded.")
	}
	p.Definition.ArgsJson = args
	return err
}

// compile has the script's process check the definition. onDisk says that it is its file's present content.
func (p *preparation) compile(ctx context.Context, onDisk bool) error {
	path, source := p.Definition.GetPath(), p.Definition.GetSource()
	defer context.AfterFunc(ctx, p.Script.Close)()
	_ = p.Script.Send(&scriptv1.ToScript{Compile: &scriptv1.Source{File: sourceName(path), Text: source}}) // Recv gives the cause

	if path != "" {
		resolved, err := p.Config.ResolveName(ctx, &configv1.ResolveNameRequest{Workspace: p.Run.GetWorkspace(), Path: path})
		if err != nil {
			return err
		}
		if p.LenientOptions = resolved.GetLenientOptions(); onDisk {
			p.Run.ResumeName = resolved.GetName()
		}
	}
	answer, err := p.Script.Recv()
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("compile the script: %w", err))
	}
	if problem := answer.GetOutcome().GetProblem(); problem != nil {
		return &Error{Kind: Invalid, Message: script.Describe(problem), Detail: problem}
	}
	digest := sha256.Sum256([]byte(source))
	p.Run.Meta, p.Run.ScriptPath, p.Run.Digest = answer.GetCompiled().GetMeta(), path, hex.EncodeToString(digest[:])
	return nil
}

// storeInline gives an inline script a file, for its author to edit and resume.
func (p *preparation) storeInline(ctx context.Context) {
	stored, err := p.Config.StoreInlineScript(ctx, &configv1.StoreInlineScriptRequest{
		Workspace: p.Run.GetWorkspace(), RunId: p.Run.GetId(), Source: p.Definition.GetSource(),
	})
	if err != nil {
		p.notice(true, "The script is kept in the journal only: %s", messageOf(err))
	}
	p.Definition.Path, p.Run.ScriptPath = stored.GetPath(), stored.GetPath()
}

func sourceName(path string) string { return cmp.Or(path, "inline script") }
