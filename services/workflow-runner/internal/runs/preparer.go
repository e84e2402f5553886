package runs

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
	"github.com/skein/skein/services/workflow-runner/internal/vm"
)

// Preparer gathers what an attempt starts from: the script, the settings and, for a resume, the run's history. It writes nothing.
type Preparer struct {
	store  *journal.Store
	config configv1.ConfigServiceClient
	models *model.Pool
	home   string
	spend  *spend.Ledger
	places *places
}

// begin starts the script's process at once, so that it boots while the rest is looked up.
func (pr *Preparer) begin(run *runnerv1.Run, dry bool) (*preparation, error) {
	free, err := pr.places.take(run.GetStartMode() == runnerv1.StartMode_START_MODE_RECOVERY)
	if err != nil {
		return nil, err
	}
	process, err := vm.Start()
	if err != nil {
		free()
		return nil, Unavailable.errorf("start the script's process: %v", err)
	}
	process.OnClose(free)
	run.Status, run.AttemptTime = runnerv1.RunStatus_RUN_STATUS_RUNNING, timestamppb.Now()
	return &preparation{Setup: engine.Setup{
		Context: context.Background(), Run: run, Script: process, DryRun: dry,
		Definition: &journalv1.Definition{}, History: &resume.History{},
		Config: pr.config, Models: pr.models, Worker: engine.Local, Home: pr.home, Store: pr.store, Spend: pr.spend,
	}}, nil
}

// newRun makes a run that the caller owns.
func newRun(ctx context.Context, id, workspace string, origin *runnerv1.Origin, mode runnerv1.StartMode) *runnerv1.Run {
	return &runnerv1.Run{
		Id: id, Workspace: workspace, Origin: origin, Owner: rpc.CallerOf(ctx).Person,
		Attempt: 1, StartMode: mode, CreateTime: timestamppb.Now(),
	}
}

// start prepares a new run.
func (pr *Preparer) start(ctx context.Context, id string, req *runnerv1.StartRunRequest, dry bool) (_ *preparation, err error) {
	p, err := pr.begin(newRun(ctx, id, req.GetWorkspace(), req.GetOrigin(), runnerv1.StartMode_START_MODE_START), dry)
	if err != nil {
		return nil, err
	}
	defer p.discardOn(&err)
	p.NewDefinition, p.Run.Fresh, p.Run.Replay = true, req.GetFresh(), req.GetReplay()
	if err := p.setArgs(req.GetArgsJson(), req.GetLiteralArgs()); err != nil {
		return nil, err
	}
	p.Definition.Path, p.Definition.Source, err = pr.readScript(ctx, req.GetWorkspace(), req.GetScript(), req.GetOrigin().GetModel())
	if err != nil {
		return nil, err
	}
	if err := p.checkOutRef(ctx, req.GetGitRef()); err != nil {
		return nil, err
	}
	if err := p.complete(ctx, req.GetPolicy(), true); err != nil {
		return nil, err
	}
	p.Run.Name = cmp.Or(
		p.Run.GetResumeName(), fileStem(p.Definition.GetPath()), p.Run.GetMeta().GetName(), fileStem(req.GetScript().GetFileName()), "inline")
	return p, nil
}

// fileStem is a file's name without its folder and extension. A client may send any text as a path.
func fileStem(path string) string {
	const longestFileName = 255
	_, name := filepath.Split(path)
	return plaintext.ClipBytes(plaintext.Storable(strings.TrimSuffix(name, filepath.Ext(name))), longestFileName)
}

// rerun prepares a new run with an old one's script, args and policy, and none of its results.
func (pr *Preparer) rerun(ctx context.Context, old *runnerv1.Run, req *runnerv1.RerunRunRequest) (_ *preparation, err error) {
	// The script and the policy are a member's choice, so they stay confined even if an admin starts them over.
	if old.GetOwner().IsLimited() {
		ctx = rpc.WithPerson(ctx, old.GetOwner())
	}
	origin := cmp.Or(req.GetOrigin(), old.GetOrigin())
	workspace, err := workspaceFor(old, req.GetMovedTo())
	if err != nil {
		return nil, err
	}
	p, err := pr.begin(newRun(ctx, newRunID(), workspace, origin, runnerv1.StartMode_START_MODE_RERUN), false)
	if err != nil {
		return nil, err
	}
	defer p.discardOn(&err)
	if _, err := pr.loadHistory(ctx, p, old); err != nil {
		return nil, err
	}
	p.Definition.Path, _ = resume.MovePath(&journalv1.Move{From: old.GetWorkspace(), To: workspace}, p.Definition.GetPath())
	policy := resume.NextPolicy(p.History.Policy, req.GetPolicy())
	p.Run.Name, p.Run.SourceRunId, p.NewDefinition = old.GetName(), old.GetId(), true
	p.History, p.RecordedInputs = &resume.History{}, old.GetOrigin().RunsApprovedScripts()
	if err := p.keepCheckout(ctx, old); err != nil {
		return nil, err
	}
	recorded := p.Definition.GetSource()
	onDisk := pr.reread(ctx, p)
	path, edited := p.Definition.GetPath(), p.Definition.GetSource() != recorded
	switch {
	case !edited:
	case req.GetIfEdited() == runnerv1.IfEdited_IF_EDITED_REFUSE:
		message := fmt.Sprintf("%s has been edited since %s ran it", path, old.GetId())
		return nil, &Error{Kind: Refused, Message: message, Detail: &runnerv1.EditedScript{Path: path}}
	case req.GetIfEdited() == runnerv1.IfEdited_IF_EDITED_RUN_RECORDED:
		p.Definition.Source, onDisk = recorded, false
	default:
		p.notice(true, "%s has been edited since %s ran it, and runs as it is now.", path, old.GetId())
	}
	if err := p.complete(ctx, policy, onDisk); err != nil {
		return nil, err
	}
	return p, nil
}

// readScript gives the bytes that a Script names, and their file if they have one.
func (pr *Preparer) readScript(
	ctx context.Context, workspace string, named *runnerv1.Script, forModel bool,
) (path, source string, err error) {
	request := &configv1.LoadWorkflowRequest{Workspace: workspace, AnyPath: !forModel, ForModel: forModel}
	switch name, path, given := named.GetName(), named.GetPath(), named != nil && named.Source != nil; {
	case name == "" && given:
		if path == "" && strings.TrimSpace(named.GetSource()) == "" {
			return "", "", Invalid.errorf("the script is empty")
		}
		return path, named.GetSource(), nil
	case name == "" && path != "":
		request.Target = &configv1.LoadWorkflowRequest_Path{Path: path}
	case name != "" && path == "" && !given:
		request.Target = &configv1.LoadWorkflowRequest_Name{Name: name}
	default:
		return "", "", Invalid.errorf("give exactly one of a name, a path and a source")
	}
	loaded, err := pr.config.LoadWorkflow(ctx, request)
	return loaded.GetWorkflow().GetPath(), loaded.GetSource(), err
}
