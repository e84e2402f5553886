package runs

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// resume prepares the attempt after last.
func (pr *Preparer) resume(
	ctx context.Context, last *runnerv1.Run, req *runnerv1.ResumeRunRequest, mode runnerv1.StartMode, dry bool,
) (_ *preparation, err error) {
	workspace, err := workspaceFor(last, req.GetMovedTo())
	if err != nil {
		return nil, err
	}
	p, err := pr.begin(&runnerv1.Run{
		Id: last.GetId(), Workspace: workspace,
		Name: last.GetName(), CreateTime: last.GetCreateTime(), SourceRunId: last.GetSourceRunId(),
		Attempt: last.GetAttempt() + 1, StartMode: mode, RequestCount: last.GetRequestCount(), Owner: last.GetOwner(),
		Fresh: last.GetFresh(), Replay: last.GetReplay(), RequestDigest: last.GetRequestDigest(),
		EarlierMillis: last.WorkingTime(last.GetAttemptTime().AsTime()).Milliseconds(),
	}, dry)
	if err != nil {
		return nil, err
	}
	defer p.discardOn(&err)
	recorded, err := pr.loadHistory(ctx, p, last)
	if err != nil {
		return nil, err
	}
	p.Resume = resume.Options{
		ByModel: req.GetOrigin().GetModel(), FreshAll: req.GetFreshAll(),
		Keep: req.GetKeep(), Recheck: req.GetRecheck(), WasHeld: len(last.GetHeldCommands()) > 0,
		AskAboutChanges: req.GetAskAboutChanges(),
	}
	if err := p.keepCheckout(ctx, last); err != nil {
		return nil, err
	}
	p.followProject(last.GetWorkspace())
	for _, name := range req.GetFresh() {
		if err := pr.forceCall(ctx, p, last, name); err != nil {
			return nil, err
		}
	}
	if req.ArgsJson != nil {
		if err := p.setArgs(req.GetArgsJson(), req.GetLiteralArgs()); err != nil {
			return nil, err
		}
	}

	inherited := resume.Inherit(last, p.History.Policy, req, mode)
	p.Run.Origin, p.Run.ResumeName = inherited.Origin, inherited.ResumeName
	p.modeCeiling, p.RecordedInputs = inherited.ModeCeiling, inherited.RecordedInputs
	onDisk := false
	switch {
	case req.GetScript() != nil:
		onDisk = true
		p.Definition.Path, p.Definition.Source, err = pr.readScript(ctx, p.Run.GetWorkspace(), req.GetScript(), p.Resume.ByModel)
		if err != nil {
			return nil, err
		}
	case mode != runnerv1.StartMode_START_MODE_RECOVERY:
		onDisk = pr.reread(ctx, p)
	}
	if err := p.complete(ctx, inherited.Policy, onDisk); err != nil {
		return nil, err
	}
	p.NewDefinition = !proto.Equal(p.Definition, recorded)
	edited := p.Definition.GetSource() != recorded.GetSource() || p.Definition.GetArgsJson() != recorded.GetArgsJson()
	p.Resume.Changed = edited || p.inputsChanged(ctx)
	p.Project = filewatch.NewProject(p.Run.Folder(), p.Home)
	if err := p.findOutsideChanges(ctx, pr.store, recorded); err != nil {
		return nil, err
	}
	return p, nil
}

// forceCall has the calls with a label run again, or else the one call of the last attempt with that id.
func (pr *Preparer) forceCall(ctx context.Context, p *preparation, last *runnerv1.Run, name string) error {
	unknown := p.History.CheckLabel(name)
	if unknown == nil {
		p.Resume.Fresh = append(p.Resume.Fresh, name)
		return nil
	}
	id, err := strconv.ParseUint(strings.TrimPrefix(name, "#"), 10, 32)
	if err != nil {
		return unknown
	}
	call, err := pr.store.Events.Call(ctx, last, uint32(id))
	if errors.Is(err, journal.ErrCallNotFound) {
		return unknown
	}
	p.Resume.FreshRecords = append(p.Resume.FreshRecords, call.GetRecord())
	return err
}

// loadHistory fills a preparation with a run's history and definition, and returns the definition as it is stored.
func (pr *Preparer) loadHistory(ctx context.Context, p *preparation, last *runnerv1.Run) (*journalv1.Definition, error) {
	if err := pr.store.Checker.CheckComplete(ctx, last.GetId()); err != nil {
		return nil, err
	}
	recorded, err := pr.store.Definitions.Latest(ctx, last.GetId())
	if err != nil {
		return nil, err
	}
	p.Definition = proto.CloneOf(recorded)
	return recorded, pr.store.History.Each(ctx, last.GetId(), p.History.Apply)
}

// reread takes the script's file as it is now, if it may, and reports whether the preparation now matches it.
func (pr *Preparer) reread(ctx context.Context, p *preparation) bool {
	path := p.Definition.GetPath()
	if path == "" {
		return false
	}
	// A member's agent may have made the file a link, so it is read with the owner's rights.
	_, source, err := pr.readScript(rpc.WithPerson(ctx, p.Run.GetOwner()), p.Run.GetWorkspace(), &runnerv1.Script{Path: path}, false)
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
			if agentTypeDigest(p.Snapshot, id.AgentType) != input.GetDigest() {
				return true
			}
		} else if !p.RecordedInputs {
			loaded, err := p.Config.LoadWorkflow(ctx, engine.NestedLoad(p.Run, id))
			if err == nil && loaded.GetWorkflow().GetDigest() != input.GetDigest() {
				return true
			}
		}
	}
	return false
}

// agentTypeDigest is empty for a type that no file defines. Built-in ones, such as codex, need not be in the snapshot.
func agentTypeDigest(snapshot *configv1.Snapshot, name string) string {
	for _, kind := range snapshot.GetAgentTypes() {
		if kind.GetName() == name {
			return resume.AgentTypeDigest(kind)
		}
	}
	return ""
}
