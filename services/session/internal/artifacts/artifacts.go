// Package artifacts keeps track of the deliverables that a session's agents write: pages, pictures, documents and tables.
package artifacts

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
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

// refresh brings an artifact's status, size and time up to date, and reports whether its file is there.
// A file that has become a link counts as missing, since a link could lead to one that the rules protect.
func refresh(workspace string, artifact *sessionv1.Artifact) bool {
	path := filepath.Join(workspace, artifact.WorkspacePath)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || fspath.Real(path) != path {
		artifact.Status = "missing"
		return false
	}
	artifact.Status, artifact.SizeBytes = "available", float64(info.Size())
	artifact.UpdatedAt = max(artifact.UpdatedAt, float64(info.ModTime().UnixMilli()))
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
		const tooLarge = "%s is over %d MiB; open it in the workspace"
		return nil, nil, fault.WrongState.Errorf(tooLarge, artifact.WorkspacePath, maxArtifactBytes>>20)
	}
	content, err := files.ReadResolved(filepath.Join(session.Workspace, artifact.WorkspacePath), maxArtifactBytes)
	if err != nil {
		return nil, nil, gone
	}
	return artifact, content, nil
}
