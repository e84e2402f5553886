package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/audit"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// watcherGrace is how long the agents of a run in its starter's own process wait
// for the starter to watch it, by when it has shown the run's id.
const watcherGrace = 250 * time.Millisecond

// StartRun starts a new run.
func (s *Server) StartRun(ctx context.Context, req *runnerv1.StartRunRequest) (*runnerv1.StartRunResponse, error) {
	ctx = audit.Declared(ctx, req.GetOrigin().GetActor())
	id, started, err := s.placeRun(ctx, req)
	if started != nil || err != nil {
		return &runnerv1.StartRunResponse{Run: started}, toStatus(err)
	}
	d, err := s.draftStart(ctx, id, req, false)
	if err != nil {
		return nil, toStatus(err)
	}
	run, err := s.launchNew(ctx, d)
	return &runnerv1.StartRunResponse{Run: run}, toStatus(err)
}

func newRunID() string { return runID(rand.Text()) }

func newRun(id, workspace string, origin *runnerv1.Origin, mode runnerv1.StartMode) *runnerv1.Run {
	return &runnerv1.Run{Id: id, Workspace: workspace, Origin: origin, Attempt: 1, StartMode: mode, CreateTime: timestamppb.Now()}
}

func (s *Server) draftStart(ctx context.Context, id string, req *runnerv1.StartRunRequest, dry bool) (_ *draft, err error) {
	d, err := s.newDraft(newRun(id, req.GetWorkspace(), req.GetOrigin(), runnerv1.StartMode_START_MODE_START), dry)
	if err != nil {
		return nil, err
	}
	defer d.discardOn(&err)
	d.NewDefinition = true
	if err := d.setArgs(req.GetArgsJson(), req.GetLiteralArgs()); err != nil {
		return nil, err
	}
	if d.Definition.Path, d.Definition.Source, err = s.readScript(ctx, req.GetWorkspace(), req.GetScript(), req.GetOrigin().GetModel()); err != nil {
		return nil, err
	}
	if err := d.prepare(ctx, req.GetPolicy(), true); err != nil {
		return nil, err
	}
	stem := ""
	if path := d.Definition.GetPath(); path != "" {
		stem = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	}
	d.Run.Name = cmp.Or(d.Run.GetResumeName(), stem, d.Run.GetMeta().GetName(), "inline")
	return d, nil
}

func (s *Server) launchNew(ctx context.Context, d *draft) (*runnerv1.Run, error) {
	h, err := s.hold(ctx, d.Run.GetId())
	if err != nil {
		d.Script.Close()
		return nil, err
	}
	return s.launch(ctx, h, d)
}

// launch stores a draft and runs it, or lets go of the run.
func (s *Server) launch(ctx context.Context, h *holding, d *draft) (*runnerv1.Run, error) {
	if s.cluster != nil {
		d.Worker = s.cluster.Run
		if err := s.guard(ctx, h.lease.RunID, d.Run.GetAttempt()); err != nil {
			d.Script.Close()
			s.letGo(h)
			return nil, err
		}
	}
	if d.Definition.GetPath() == "" && d.NewDefinition {
		d.storeInline(ctx)
	}
	d.Journal = s.store.Begin(journal.Attempt{Lease: h.lease, Number: d.Run.GetAttempt(), New: d.Run.GetAttempt() == 1, Recover: s.Server})
	d.Journal.OnSummary = s.publish
	d.Held = !s.Server && d.Run.GetOrigin().GetSessionId() == ""
	d.Audit = d.started(ctx)
	d.Context, h.ended = s.observe(ctx, d.Run)
	attempt, err := engine.Start(d.Setup)
	if err != nil {
		h.ended(&runnerv1.Run{Status: runnerv1.RunStatus_RUN_STATUS_FAILED})
		s.letGo(h)
		return nil, err
	}
	if d.Held {
		time.AfterFunc(watcherGrace, attempt.Release)
	}
	s.keep(h, attempt)
	if s.cluster != nil {
		go s.stopIfReplaced(h)
	}
	return attempt.Opening(), nil
}

// storeInline gives an inline script a file, for its author to edit and resume.
func (d *draft) storeInline(ctx context.Context) {
	stored, err := d.Config.StoreInlineScript(ctx, &configv1.StoreInlineScriptRequest{
		Workspace: d.Run.GetWorkspace(), RunId: d.Run.GetId(), Source: d.Definition.GetSource(),
	})
	if err != nil {
		d.notice(true, "The script is kept in the journal only: %s", status.Convert(err).Message())
	}
	d.Definition.Path, d.Run.ScriptPath = stored.GetPath(), stored.GetPath()
}
