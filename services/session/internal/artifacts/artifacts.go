// Package artifacts keeps track of the deliverables that a session's agents write: pages, pictures, documents and tables.
package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/tools"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

const maxArtifactBytes = 32 << 20

// artifactType gives no kind for a file that is not a deliverable, such as source code or Markdown.
func artifactType(path string) (kind, mimeType string) {
	const office = "application/vnd.openxmlformats-officedocument."
	switch extension := strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), "."); extension {
	case "html", "htm":
		return "html", "text/html"
	case "png", "gif", "webp", "jpeg":
		return "image", "image/" + extension
	case "jpg":
		return "image", "image/jpeg"
	case "svg":
		return "image", "image/svg+xml"
	case "pdf":
		return "pdf", "application/pdf"
	case "csv":
		return "file", "text/csv"
	case "ipynb":
		return "notebook", "application/x-ipynb+json"
	case "docx":
		return "document", office + "wordprocessingml.document"
	case "xlsx":
		return "document", office + "spreadsheetml.sheet"
	case "pptx":
		return "document", office + "presentationml.presentation"
	case "doc", "xls", "ppt", "odt", "ods", "odp":
		return "document", "application/octet-stream"
	}
	return "", ""
}

// recordingWriter is write_file, noting the deliverables that it writes.
type recordingWriter struct {
	tools.Tool
	session *state.Session
}

// Recording gives the same tools, with write_file changed to record the deliverables that it writes.
func Recording(session *state.Session, offered []tools.Tool) []tools.Tool {
	offered = slices.Clone(offered)
	for i, tool := range offered {
		if tool.Definition().Name == rules.ToolWrite {
			offered[i] = recordingWriter{tool, session}
		}
	}
	return offered
}

func (w recordingWriter) Prepare(env *tools.Env, argumentsJSON string) (*tools.Call, error) {
	call, err := w.Tool.Prepare(env, argumentsJSON)
	if err != nil || optsOut(argumentsJSON) {
		return call, err
	}
	write := call.Run
	call.Run = func(ctx context.Context) (tools.Result, error) {
		result, err := write(ctx)
		if err == nil && !result.IsError {
			record(w.session, call.Action.Paths[0], tools.CallID(ctx))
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

func record(session *state.Session, path, callID string) {
	relative, err := filepath.Rel(session.Workspace, fspath.Real(path))
	kind, mimeType := artifactType(relative)
	if err != nil || !filepath.IsLocal(relative) || kind == "" {
		return
	}
	digest := sha256.Sum256([]byte(relative))
	artifact := &sessionv1.Artifact{
		Id: hex.EncodeToString(digest[:8]), Kind: kind, Title: plaintext.Valid(filepath.Base(relative)),
		WorkspacePath: plaintext.Valid(relative), MimeType: mimeType, ToolCallId: callID, UpdatedAt: sessionevent.Now(),
	}
	refresh(session.Workspace, artifact)
	changed := sessionevent.New(sessionevent.ArtifactChanged{Artifact: artifact})
	session.Log.Add(store.Batch{Artifacts: []*sessionv1.Artifact{artifact}, Events: []*sessionv1.Event{changed}})
}

// refresh brings an artifact's status and size up to date, and reports whether its file is there.
// A file that has become a link counts as missing, since a link could lead to one that the rules protect.
func refresh(workspace string, artifact *sessionv1.Artifact) bool {
	path := filepath.Join(workspace, artifact.WorkspacePath)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || fspath.Real(path) != path {
		artifact.Status = "missing"
		return false
	}
	artifact.Status, artifact.SizeBytes = "available", float64(info.Size())
	return true
}

// List gives a session's deliverables as they are now.
func List(ctx context.Context, stored *store.Store, session store.Record) ([]*sessionv1.Artifact, error) {
	listed, err := stored.Artifacts(ctx, session.ID)
	for _, artifact := range listed {
		refresh(session.Workspace, artifact)
	}
	return listed, err
}

// Read gives a deliverable with its content.
func Read(ctx context.Context, stored *store.Store, session store.Record, id string) (*sessionv1.Artifact, []byte, error) {
	listed, err := stored.Artifacts(ctx, session.ID)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(listed, func(a *sessionv1.Artifact) bool { return a.Id == id })
	if i < 0 {
		return nil, nil, fault.NotFound.Errorf("the session has no artifact %q", id)
	}
	artifact := listed[i]
	gone := fault.NotFound.Errorf("%s is no longer a file in the workspace", artifact.WorkspacePath)
	if !refresh(session.Workspace, artifact) {
		return nil, nil, gone
	}
	if artifact.SizeBytes > maxArtifactBytes {
		return nil, nil, fault.WrongState.Errorf("%s is over %d MiB; open it in the workspace", artifact.WorkspacePath, maxArtifactBytes>>20)
	}
	file, err := os.OpenInRoot(session.Workspace, artifact.WorkspacePath)
	if err != nil {
		return nil, nil, gone
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxArtifactBytes))
	return artifact, content, err
}
