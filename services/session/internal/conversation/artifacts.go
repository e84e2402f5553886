package conversation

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

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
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
	session *Session
}

func (s *Session) recordingArtifacts(offered []tools.Tool) []tools.Tool {
	offered = slices.Clone(offered)
	for i, tool := range offered {
		if tool.Definition().Name == rules.ToolWrite {
			offered[i] = recordingWriter{tool, s}
		}
	}
	return offered
}

func (w recordingWriter) Prepare(env *tools.Env, argumentsJSON string) (*tools.Call, error) {
	call, err := w.Tool.Prepare(env, argumentsJSON)
	var args struct {
		Record any `json:"record_as_artifact"`
	}
	if err != nil || json.Unmarshal([]byte(argumentsJSON), &args) != nil || args.Record == false || args.Record == "false" {
		return call, err
	}
	write := call.Run
	call.Run = func(ctx context.Context) (tools.Result, error) {
		result, err := write(ctx)
		if err == nil && !result.IsError {
			w.session.recordArtifact(call.Action.Paths[0], tools.CallID(ctx))
		}
		return result, err
	}
	return call, nil
}

func (s *Session) recordArtifact(path, callID string) {
	workspace := s.Record().Workspace
	relative, err := filepath.Rel(workspace, fspath.Real(path))
	kind, mimeType := artifactType(relative)
	if err != nil || !filepath.IsLocal(relative) || kind == "" {
		return
	}
	digest := sha256.Sum256([]byte(relative))
	artifact := &sessionv1.Artifact{
		Id: hex.EncodeToString(digest[:8]), Kind: kind, Title: plaintext.Valid(filepath.Base(relative)),
		WorkspacePath: plaintext.Valid(relative), MimeType: mimeType, ToolCallId: callID, UpdatedAt: Now(),
	}
	_ = withFile(workspace, artifact, nil) // a file that is gone already is recorded as missing
	s.log.Add(store.Batch{Artifacts: []*sessionv1.Artifact{artifact}, Events: []*sessionv1.Event{event("artifact_changed", &sessionv1.EventData{Artifact: artifact})}})
}

// withFile brings an artifact's status and size up to date, and reads it into content unless that is nil.
// A file that has become a link counts as missing, since a link could lead to one that the rules protect.
func withFile(workspace string, artifact *sessionv1.Artifact, content *[]byte) error {
	artifact.Status = "missing"
	gone := status.Errorf(codes.NotFound, "%s is no longer a file in the workspace", artifact.WorkspacePath)
	path := filepath.Join(workspace, artifact.WorkspacePath)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || fspath.Real(path) != path {
		return gone
	}
	artifact.Status, artifact.SizeBytes = "available", float64(info.Size())
	if content == nil {
		return nil
	}
	if info.Size() > maxArtifactBytes {
		return status.Errorf(codes.FailedPrecondition, "%s is over %d MiB; open it in the workspace", artifact.WorkspacePath, maxArtifactBytes>>20)
	}
	file, err := os.OpenInRoot(workspace, artifact.WorkspacePath)
	if err != nil {
		return gone
	}
	defer file.Close()
	*content, err = io.ReadAll(io.LimitReader(file, maxArtifactBytes))
	return err
}

// Artifacts gives the deliverables as they are now.
func (v View) Artifacts(ctx context.Context) ([]*sessionv1.Artifact, error) {
	artifacts, err := v.manager.Store.Artifacts(ctx, v.ID)
	for _, artifact := range artifacts {
		_ = withFile(v.Workspace, artifact, nil) // the status says so
	}
	return artifacts, err
}

// ReadArtifact gives a deliverable's content.
func (v View) ReadArtifact(ctx context.Context, id string) (artifact *sessionv1.Artifact, content []byte, err error) {
	artifacts, err := v.manager.Store.Artifacts(ctx, v.ID)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(artifacts, func(a *sessionv1.Artifact) bool { return a.Id == id })
	if i < 0 {
		return nil, nil, status.Errorf(codes.NotFound, "the session has no artifact %q", id)
	}
	err = withFile(v.Workspace, artifacts[i], &content)
	return artifacts[i], content, err
}
