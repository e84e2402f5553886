package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// ResumeRun begins a new attempt.
func (s *Server) ResumeRun(ctx context.Context, req *runnerv1.ResumeRunRequest) (*runnerv1.ResumeRunResponse, error) {
	ctx = audit.Declared(ctx, req.GetOrigin().GetActor())
	run, err := s.resume(ctx, req, runnerv1.StartMode_START_MODE_RESUME, journal.Lease{})
	return &runnerv1.ResumeRunResponse{Run: run}, toStatus(err)
}

// RetryRun is a resume of a run that has something to try again.
func (s *Server) RetryRun(ctx context.Context, req *runnerv1.RetryRunRequest) (*runnerv1.RetryRunResponse, error) {
	run, err := s.resume(ctx, &runnerv1.ResumeRunRequest{Id: req.GetId(), Policy: req.GetPolicy(), Keep: req.GetKeep()}, runnerv1.StartMode_START_MODE_RETRY, journal.Lease{})
	return &runnerv1.RetryRunResponse{Run: run}, toStatus(err)
}

func (s *Server) resume(ctx context.Context, req *runnerv1.ResumeRunRequest, mode runnerv1.StartMode, silent journal.Lease) (*runnerv1.Run, error) {
	h, at, err := s.acquire(ctx, req.GetId(), silent)
	if err != nil {
		return nil, err
	}
	var d *draft
	if err = fits(mode, at); err == nil {
		d, err = s.draftResume(ctx, at.Run, req, mode, false)
	}
	if err == nil && len(d.outsideChanges) > 0 {
		d.Script.Close()
		err = errOutsideChanges(d.outsideChanges)
	}
	if err != nil {
		s.letGo(h)
		return nil, err
	}
	return s.launch(ctx, h, d)
}

func fits(mode runnerv1.StartMode, at location) error {
	switch {
	case mode == runnerv1.StartMode_START_MODE_RECOVERY && !at.Recover:
		return errEnded
	case mode == runnerv1.StartMode_START_MODE_RETRY && at.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED && at.Run.GetFailureCount() == 0:
		return status.Errorf(codes.FailedPrecondition, "run %s completed with no failure, so there is nothing to retry; rerun starts it over", at.Run.GetId())
	}
	return nil
}

func errOutsideChanges(files []string) error {
	const named, listed = 10, 1000
	return rpc.Detailed(codes.FailedPrecondition, "files changed since the run stopped, so its results may be stale: "+plaintext.List(files, named),
		&runnerv1.OutsideChanges{Files: files[:min(len(files), listed)]})
}

func (s *Server) draftResume(ctx context.Context, last *runnerv1.Run, req *runnerv1.ResumeRunRequest, mode runnerv1.StartMode, dry bool) (_ *draft, err error) {
	d, err := s.newDraft(&runnerv1.Run{
		Id: last.GetId(), Workspace: last.GetWorkspace(), Name: last.GetName(), CreateTime: last.GetCreateTime(), SourceRunId: last.GetSourceRunId(),
		Attempt: last.GetAttempt() + 1, StartMode: mode, Origin: nextOrigin(last.GetOrigin(), req.GetOrigin()), RequestCount: last.GetRequestCount(),
	}, dry)
	if err != nil {
		return nil, err
	}
	defer d.discardOn(&err)
	recorded, err := s.recall(ctx, d, last)
	if err != nil {
		return nil, err
	}
	d.Resume.Fresh, d.Resume.FreshAll = req.GetFresh(), req.GetFreshAll()
	if err := d.History.Check(d.Resume); err != nil {
		return nil, err
	}
	if req.ArgsJson != nil {
		if err := d.setArgs(req.GetArgsJson(), req.GetLiteralArgs()); err != nil {
			return nil, err
		}
	}

	recovery := mode == runnerv1.StartMode_START_MODE_RECOVERY
	policy := nextPolicy(d.History.Policy, req.GetPolicy())
	if req.GetOrigin().GetModel() {
		// What a person granted to an earlier attempt does not pass to a script of the model's choosing.
		policy.ApprovalMode, policy.Allow = req.GetPolicy().GetApprovalMode(), req.GetPolicy().GetAllow()
	}
	if recovery {
		policy.ApprovalMode, policy.Attended, d.Run.ResumeName = last.GetApprovalMode(), d.History.Policy.GetAttended(), last.GetResumeName()
	}
	// What a model started was approved as it was then. Only a new approval, or a person, brings in other bytes.
	d.RecordedInputs = recovery || last.GetOrigin().GetModel() && req.GetScript() == nil && !req.GetReread()
	onDisk := false
	switch {
	case req.GetScript() != nil:
		onDisk = true
		if d.Definition.Path, d.Definition.Source, err = s.readScript(ctx, last.GetWorkspace(), req.GetScript(), req.GetOrigin().GetModel()); err != nil {
			return nil, err
		}
	case !recovery:
		onDisk = s.reread(ctx, d)
	}
	if err := d.prepare(ctx, policy, onDisk); err != nil {
		return nil, err
	}
	d.NewDefinition = !proto.Equal(d.Definition, recorded)
	d.Resume.Changed = d.Definition.GetSource() != recorded.GetSource() || d.Definition.GetArgsJson() != recorded.GetArgsJson() || d.inputsChanged(ctx)
	// A person's yes was to the run as it was. A model must not spend it on other work, or twice.
	d.Resume.AskAgain = req.GetOrigin().GetModel() && (d.Resume.Changed || len(req.GetFresh()) > 0)

	settled := req.GetKeep() || req.GetFreshAll() || len(req.GetFresh()) > 0
	if !settled && len(d.History.Fingerprint) > 0 && !d.History.Empty() {
		if d.outsideChanges, err = gitrepo.Changed(ctx, last.GetWorkspace(), d.History.Fingerprint); err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "cannot tell whether files changed since the run stopped: %v; --keep reuses its results anyway", err)
		}
		own := d.ownFiles(recorded)
		d.outsideChanges = slices.DeleteFunc(d.outsideChanges, func(file string) bool { return own[fspath.Real(fspath.Abs(last.GetWorkspace(), file))] })
	}
	return d, nil
}

// ownFiles are the run's scripts and agent types, wherever they lie. What a change to them affects shows in the calls' keys.
func (d *draft) ownFiles(recorded *journalv1.Definition) map[string]bool {
	paths := []string{recorded.GetPath(), d.Definition.GetPath()}
	for _, input := range d.History.Inputs() {
		paths = append(paths, input.GetFile())
	}
	for _, kind := range d.Snapshot.GetAgentTypes() {
		if d.History.Inputs()[ledger.InputID{AgentType: kind.GetName()}] != nil {
			paths = append(paths, kind.GetPath())
		}
	}
	own := map[string]bool{}
	for _, path := range paths {
		own[fspath.Real(fspath.Abs(d.Run.GetWorkspace(), path))] = path != ""
	}
	return own
}

// recall fills a draft with a run's history and definition, and returns the definition as it is stored.
func (s *Server) recall(ctx context.Context, d *draft, last *runnerv1.Run) (*journalv1.Definition, error) {
	recorded, err := s.store.Definition(ctx, last.GetId())
	if err != nil {
		return nil, err
	}
	d.Definition = proto.CloneOf(recorded)
	return recorded, s.store.History(ctx, last.GetId(), d.History.Apply)
}

// reread takes the script's file as it is now, if it may, and reports whether the draft now matches it.
func (s *Server) reread(ctx context.Context, d *draft) bool {
	path := d.Definition.GetPath()
	if path == "" {
		return false
	}
	_, source, err := s.readScript(ctx, d.Run.GetWorkspace(), &runnerv1.Script{Path: path}, false)
	switch {
	case err != nil:
		d.notice(true, "The recorded script runs, because its file cannot be read: %s", status.Convert(err).Message())
		return false
	case d.RecordedInputs && source != d.Definition.GetSource():
		d.notice(true, "The recorded script runs, because %s has changed since it was approved.", path)
		return false
	}
	d.Definition.Source = source
	return true
}

// inputsChanged reports whether an agent type or a nested workflow is no longer what the last attempt used.
func (d *draft) inputsChanged(ctx context.Context) bool {
	for id, input := range d.History.Inputs() {
		if id.AgentType != "" {
			if !slices.ContainsFunc(d.Snapshot.GetAgentTypes(), func(t *configv1.AgentType) bool {
				return t.GetName() == id.AgentType && engine.DefinitionDigest(t) == input.GetDigest()
			}) {
				return true
			}
		} else if !d.RecordedInputs {
			if loaded, err := d.Config.LoadWorkflow(ctx, engine.NestedLoad(d.Run, id)); err == nil && loaded.GetWorkflow().GetDigest() != input.GetDigest() {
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
