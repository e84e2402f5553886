package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// Tracker records a loaded session's deliverables, and announces each change to one, so that no preview stays old.
type Tracker struct {
	session *state.Session

	mu sync.Mutex
	// known holds the last announced state of each, by id. It is nil until it has been read from the store.
	known map[string]*sessionv1.Artifact
}

// NewTracker reads nothing until it is needed.
func NewTracker(session *state.Session) *Tracker { return &Tracker{session: session} }

// Wrap gives the same tools, with those that change files reporting to the tracker.
func (t *Tracker) Wrap(offered []tools.Tool) []tools.Tool {
	offered = slices.Clone(offered)
	for i, tool := range offered {
		switch tool.Definition().Name {
		case rules.ToolWrite, rules.ToolEdit, rules.ToolShell:
			offered[i] = trackedTool{tool, t}
		}
	}
	return offered
}

type trackedTool struct {
	tools.Tool
	tracker *Tracker
}

func (w trackedTool) Prepare(env *tools.Env, argumentsJSON string) (*tools.Call, error) {
	call, err := w.Tool.Prepare(env, argumentsJSON)
	if err != nil {
		return nil, err
	}
	run, action := call.Run, call.Action
	call.Run = func(ctx context.Context) (tools.Result, error) {
		result, err := run(ctx)
		if wrote := action.Tool != rules.ToolShell && err == nil && !result.IsError; wrote {
			w.tracker.written(ctx, action.Paths[0], action.Tool == rules.ToolWrite && !optsOut(argumentsJSON))
		} else {
			w.tracker.Recheck(ctx)
		}
		return result, err
	}
	return call, nil
}

func optsOut(argumentsJSON string) bool {
	var args struct {
		Record any `json:"record_as_artifact"`
	}
	return json.Unmarshal([]byte(argumentsJSON), &args) != nil || args.Record == false || args.Record == "false"
}

// written announces a file that a tool wrote, if it is a deliverable already or, with mayBeNew, can be one.
func (t *Tracker) written(ctx context.Context, path string, mayBeNew bool) {
	relative, err := filepath.Rel(t.session.Workspace, fspath.Real(path))
	kind, mimeType := artifactType(relative)
	if err != nil || !filepath.IsLocal(relative) || kind == "" {
		return
	}
	digest := sha256.Sum256([]byte(relative))
	artifact := &sessionv1.Artifact{
		Id: hex.EncodeToString(digest[:8]), Kind: kind, Title: plaintext.Valid(filepath.Base(relative)),
		WorkspacePath: plaintext.Valid(relative), MimeType: mimeType, ToolCallId: tools.CallID(ctx),
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load(ctx)
	if earlier := t.known[artifact.Id]; earlier != nil || mayBeNew {
		// Clients tell versions apart by the time, so two writes in one millisecond get different ones.
		artifact.UpdatedAt = max(sessionevent.Now(), earlier.GetUpdatedAt()+1)
		refresh(t.session.Workspace, artifact)
		t.announce(artifact)
	}
}

// Recheck announces the deliverables whose files have changed or gone by other means, such as a command.
func (t *Tracker) Recheck(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load(ctx)
	for _, earlier := range t.known {
		now := proto.CloneOf(earlier)
		refresh(t.session.Workspace, now)
		if !proto.Equal(now, earlier) {
			now.UpdatedAt = max(now.UpdatedAt, earlier.UpdatedAt+1)
			t.announce(now)
		}
	}
}

// load needs mu. If the store cannot be read, the next call tries again.
func (t *Tracker) load(ctx context.Context) {
	if t.known != nil {
		return
	}
	if stored, err := t.session.Store.Artifacts(ctx, t.session.ID); err == nil {
		t.known = map[string]*sessionv1.Artifact{}
		for _, artifact := range stored {
			t.known[artifact.Id] = artifact
		}
	}
}

// announce needs mu.
func (t *Tracker) announce(artifact *sessionv1.Artifact) {
	if t.known != nil {
		t.known[artifact.Id] = artifact
	}
	changed := sessionevent.New(sessionevent.ArtifactChanged{Artifact: artifact})
	t.session.Log.Add(store.Batch{Artifacts: []*sessionv1.Artifact{artifact}, Events: []*sessionv1.Event{changed}})
}
