package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/script"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
	"github.com/skein/skein/services/workflow-runner/internal/vm"
)

// draft is an attempt in the making. Making one stores nothing, so a start or resume that fails damages nothing.
type draft struct {
	engine.Setup
	// outsideChanges are the files that changed since the run stopped.
	outsideChanges []string
}

// newDraft starts the script's process at once, so that it boots while the rest is looked up.
func (s *Server) newDraft(run *runnerv1.Run, dry bool) (*draft, error) {
	process, err := vm.Start()
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "start the script's process: %v", err)
	}
	run.Status, run.AttemptTime = runnerv1.RunStatus_RUN_STATUS_RUNNING, timestamppb.Now()
	return &draft{Setup: engine.Setup{
		Context: context.Background(), Run: run, Script: process, Definition: &journalv1.Definition{}, History: &ledger.History{}, DryRun: dry,
		Config: s.Config, Models: s.models, Worker: engine.Local, Worktrees: s.worktrees(run.GetId()),
		Transcript: func(ctx context.Context, record int64) ([]*agentv1.Message, error) {
			return s.store.Transcript(ctx, run.GetId(), record)
		},
	}}, nil
}

func (s *Server) worktrees(id string) string { return filepath.Join(s.Home, "worktrees", id) }

// discardOn closes the draft's process if making the draft has failed.
func (d *draft) discardOn(err *error) {
	if *err != nil {
		d.Script.Close()
	}
}

func (d *draft) notice(warning bool, format string, args ...any) {
	d.Notices = append(d.Notices, &runnerv1.LogLine{Text: fmt.Sprintf(format, args...), Warning: warning, System: true})
}

// prepare configures and compiles. The settings come first, while the script's
// process is still booting, but a fault in the script is named ahead of theirs.
func (d *draft) prepare(ctx context.Context, policy *runnerv1.Policy, onDisk bool) error {
	unconfigured := d.configure(ctx, policy)
	return cmp.Or(d.compile(ctx, onDisk), unconfigured)
}

// configure reads the settings that hold for the whole attempt.
func (d *draft) configure(ctx context.Context, policy *runnerv1.Policy) error {
	for _, rule := range policy.GetAllow() {
		if err := rules.Validate(rule); err != nil {
			return status.Errorf(codes.InvalidArgument, "allow rule %q: %v", rule, err)
		}
	}
	caps := policy.GetCaps()
	if caps.GetMaxTotalTokens() < 0 || !(caps.GetMaxCost() >= 0) || policy.GetBudget() < 0 {
		return status.Error(codes.InvalidArgument, "a cap or a budget cannot be negative")
	}
	answer, err := d.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{
		Workspace: d.Run.GetWorkspace(), Model: policy.GetModel(), ApprovalMode: policy.GetApprovalMode(),
	})
	if err != nil {
		return err
	}
	snapshot := answer.GetSnapshot()
	if reason := snapshot.GetHostsDisabledReason(); reason != "" {
		return status.Error(codes.FailedPrecondition, reason)
	}
	if err := d.checkModel(snapshot, caps); err != nil {
		return err
	}
	for _, warning := range snapshot.GetWarnings() {
		d.notice(true, "%s", warning)
	}
	d.Snapshot, d.Resume.Policy = snapshot, policy
	d.Run.Workspace, d.Run.Caps = snapshot.GetWorkspace(), caps
	d.Run.ApprovalMode, d.Run.Model = snapshot.GetPermissions().GetApprovalMode(), snapshot.GetModels().GetDefaultModel()
	operators, callers := snapshot.GetLimits().GetMaxOutputTokens(), policy.GetBudget()
	d.Run.Budget = min(cmp.Or(operators, callers), cmp.Or(callers, operators))
	return nil
}

func (d *draft) checkModel(snapshot *configv1.Snapshot, caps *runnerv1.Caps) error {
	if missing := snapshot.GetModels().GetMissingEndpoint(); missing != "" && !d.DryRun {
		return status.Error(codes.FailedPrecondition, missing)
	}
	addStandInModel(snapshot)
	chosen, _, err := model.Resolve(snapshot.GetModels(), "")
	if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	if caps.GetMaxCost() > 0 && chosen.GetPrice() == nil {
		return status.Errorf(codes.FailedPrecondition, "a cap on cost needs a price for the model %q: set one under skein.prices", chosen.GetId())
	}
	return nil
}

func (d *draft) setArgs(text string, literal bool) error {
	args, decoded, err := readArgs(text, literal)
	if decoded {
		d.notice(false, "args came as a string that holds JSON, and were decoded.")
	}
	d.Definition.ArgsJson = args
	return err
}

// readScript gives the bytes that a Script names, and their file if they have one.
func (s *Server) readScript(ctx context.Context, workspace string, named *runnerv1.Script, forModel bool) (path, source string, err error) {
	request := &configv1.LoadWorkflowRequest{Workspace: workspace, AnyPath: !forModel, ForModel: forModel}
	switch name, path, given := named.GetName(), named.GetPath(), named != nil && named.Source != nil; {
	case name == "" && given:
		if path == "" && strings.TrimSpace(named.GetSource()) == "" {
			return "", "", status.Error(codes.InvalidArgument, "the script is empty")
		}
		return path, named.GetSource(), nil
	case name == "" && path != "":
		request.Target = &configv1.LoadWorkflowRequest_Path{Path: path}
	case name != "" && path == "" && !given:
		request.Target = &configv1.LoadWorkflowRequest_Name{Name: name}
	default:
		return "", "", status.Error(codes.InvalidArgument, "give exactly one of a name, a path and a source")
	}
	loaded, err := s.Config.LoadWorkflow(ctx, request)
	return loaded.GetWorkflow().GetPath(), loaded.GetSource(), err
}

// compile has the script's process check the definition. onDisk says that it is its file's present content.
func (d *draft) compile(ctx context.Context, onDisk bool) error {
	path, source := d.Definition.GetPath(), d.Definition.GetSource()
	defer context.AfterFunc(ctx, d.Script.Close)()
	_ = d.Script.Send(&scriptv1.ToScript{Compile: &scriptv1.Source{File: sourceName(path), Text: source}}) // Recv gives the cause

	if onDisk && path != "" {
		resolved, err := d.Config.ResolveName(ctx, &configv1.ResolveNameRequest{Workspace: d.Run.GetWorkspace(), Path: path})
		if err != nil {
			return err
		}
		d.Run.ResumeName = resolved.GetName()
	}
	answer, err := d.Script.Recv()
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("compile the script: %w", err))
	}
	if problem := answer.GetOutcome().GetProblem(); problem != nil {
		return rpc.Detailed(codes.InvalidArgument, script.Describe(problem), problem)
	}
	digest := sha256.Sum256([]byte(source))
	d.Run.Meta, d.Run.ScriptPath, d.Run.Digest = answer.GetCompiled().GetMeta(), path, hex.EncodeToString(digest[:])
	return nil
}

func sourceName(path string) string { return cmp.Or(path, "inline script") }
