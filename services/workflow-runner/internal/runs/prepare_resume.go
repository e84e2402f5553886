package runs

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// resume prepares the attempt after last.
func (pr *Preparer) resume(
	ctx context.Context, last *runnerv1.Run, req *runnerv1.ResumeRunRequest, mode runnerv1.StartMode, dry bool,
) (_ *preparation, err error) {
	p, err := pr.begin(&runnerv1.Run{
		Id: last.GetId(), Workspace: last.GetWorkspace(), Name: last.GetName(), CreateTime: last.GetCreateTime(), SourceRunId: last.GetSourceRunId(),
		Attempt: last.GetAttempt() + 1, StartMode: mode, Origin: nextOrigin(last.GetOrigin(), req.GetOrigin()), RequestCount: last.GetRequestCount(),
	}, dry)
	if err != nil {
		return nil, err
	}
	defer p.discardOn(&err)
	recorded, err := pr.loadHistory(ctx, p, last)
	if err != nil {
		return nil, err
	}
	p.Resume.Fresh, p.Resume.FreshAll = req.GetFresh(), req.GetFreshAll()
	if err := p.History.Check(p.Resume); err != nil {
		return nil, err
	}
	if req.ArgsJson != nil {
		if err := p.setArgs(req.GetArgsJson(), req.GetLiteralArgs()); err != nil {
			return nil, err
		}
	}

	recovery := mode == runnerv1.StartMode_START_MODE_RECOVERY
	policy := nextPolicy(p.History.Policy, req.GetPolicy())
	if req.GetOrigin().GetModel() {
		// What a person granted to an earlier attempt does not pass to a script of the model's choosing.
		policy.ApprovalMode, policy.Allow = req.GetPolicy().GetApprovalMode(), req.GetPolicy().GetAllow()
	}
	if recovery {
		p.modeCeiling, policy.Attended, p.Run.ResumeName = last.GetApprovalMode(), p.History.Policy.GetAttended(), last.GetResumeName()
	}
	// What a model started was approved as it was then. Only a new approval, or a person, brings in other bytes.
	p.RecordedInputs = recovery || last.GetOrigin().GetModel() && req.GetScript() == nil && !req.GetReread()
	onDisk := false
	switch {
	case req.GetScript() != nil:
		onDisk = true
		if p.Definition.Path, p.Definition.Source, err = pr.readScript(ctx, last.GetWorkspace(), req.GetScript(), req.GetOrigin().GetModel()); err != nil {
			return nil, err
		}
	case !recovery:
		onDisk = pr.reread(ctx, p)
	}
	if err := p.complete(ctx, policy, onDisk); err != nil {
		return nil, err
	}
	p.NewDefinition = !proto.Equal(p.Definition, recorded)
	p.Resume.Changed = p.Definition.GetSource() != recorded.GetSource() || p.Definition.GetArgsJson() != recorded.GetArgsJson() || p.inputsChanged(ctx)
	// A person's yes was to the run as it was. A model must not spend it on other work, or twice.
	p.Resume.AskAgain = req.GetOrigin().GetModel() && (p.Resume.Changed || len(req.GetFresh()) > 0)

	settled := req.GetKeep() || req.GetFreshAll() || len(req.GetFresh()) > 0
	if !settled && len(p.History.Fingerprint) > 0 && !p.History.Empty() {
		if p.outsideChanges, err = gitrepo.Changed(ctx, last.GetWorkspace(), p.History.Fingerprint); err != nil {
			return nil, Refused.errorf("cannot tell whether files changed since the run stopped: %v; --keep reuses its results anyway", err)
		}
		own := p.ownFiles(recorded)
		p.outsideChanges = slices.DeleteFunc(p.outsideChanges, func(file string) bool { return own[fspath.Real(fspath.Abs(last.GetWorkspace(), file))] })
	}
	return p, nil
}

// ownFiles are the run's scripts and agent types, wherever they lie. What a change to them affects shows in the calls' keys.
func (p *preparation) ownFiles(recorded *journalv1.Definition) map[string]bool {
	paths := []string{recorded.GetPath(), p.Definition.GetPath()}
	for _, input := range p.History.Inputs() {
		paths = append(paths, input.GetFile())
	}
	for _, kind := range p.Snapshot.GetAgentTypes() {
		if p.History.Inputs()[ledger.InputID{AgentType: kind.GetName()}] != nil {
			paths = append(paths, kind.GetPath())
		}
	}
	own := map[string]bool{}
	for _, path := range paths {
		own[fspath.Real(fspath.Abs(p.Run.GetWorkspace(), path))] = path != ""
	}
	return own
}

// loadHistory fills a preparation with a run's history and definition, and returns the definition as it is stored.
func (pr *Preparer) loadHistory(ctx context.Context, p *preparation, last *runnerv1.Run) (*journalv1.Definition, error) {
	recorded, err := pr.store.Definition(ctx, last.GetId())
	if err != nil {
		return nil, err
	}
	p.Definition = proto.CloneOf(recorded)
	return recorded, pr.store.History(ctx, last.GetId(), p.History.Apply)
}

// reread takes the script's file as it is now, if it may, and reports whether the preparation now matches it.
func (pr *Preparer) reread(ctx context.Context, p *preparation) bool {
	path := p.Definition.GetPath()
	if path == "" {
		return false
	}
	_, source, err := pr.readScript(ctx, p.Run.GetWorkspace(), &runnerv1.Script{Path: path}, false)
	switch {
	case err != nil:
		p.notice(true, "The recorded script runs, because its file cannot be read: %s", messageOf(err))
		return false
	case p.RecordedInputs && source != p.Definition.GetSource():
		p.notice(true, "The recorded script runs, because %s has changed since it was approved.", path)
		return false
	}
	p.Definition.Source = source
	return true
}

// inputsChanged reports whether an agent type or a nested workflow is no longer what the last attempt used.
func (p *preparation) inputsChanged(ctx context.Context) bool {
	for id, input := range p.History.Inputs() {
		if id.AgentType != "" {
			if !slices.ContainsFunc(p.Snapshot.GetAgentTypes(), func(t *configv1.AgentType) bool {
				return t.GetName() == id.AgentType && engine.DefinitionDigest(t) == input.GetDigest()
			}) {
				return true
			}
		} else if !p.RecordedInputs {
			if loaded, err := p.Config.LoadWorkflow(ctx, engine.NestedLoad(p.Run, id)); err == nil && loaded.GetWorkflow().GetDigest() != input.GetDigest() {
				return true
			}
		}
	}
	return false
}

// nextOrigin never lifts the lock, nor frees a model's run from the rules.
func nextOrigin(last, given *runnerv1.Origin) *runnerv1.Origin {
	if given == nil {
		return last
	}
	next := proto.CloneOf(given)
	next.Model, next.NameOnly = next.GetModel() || last.GetModel(), next.GetNameOnly() || last.GetNameOnly()
	next.SourceRef = cmp.Or(next.GetSourceRef(), last.GetSourceRef())
	return next
}

// nextPolicy keeps the last attempt's choices where the caller makes none.
func nextPolicy(last, given *runnerv1.Policy) *runnerv1.Policy {
	next := &runnerv1.Policy{
		ApprovalMode: cmp.Or(given.GetApprovalMode(), last.GetApprovalMode()), Model: cmp.Or(given.GetModel(), last.GetModel()),
		Allow: given.GetAllow(), Attended: given.GetAttended(), Caps: cmp.Or(given.GetCaps(), last.GetCaps()), Budget: cmp.Or(given.GetBudget(), last.GetBudget()),
	}
	if len(next.GetAllow()) == 0 {
		next.Allow = last.GetAllow()
	}
	return next
}
