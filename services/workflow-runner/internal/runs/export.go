package runs

import (
	"context"
	"io"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/export"
)

// Export writes a run that is not live as a file. If it fails, what it wrote cannot be imported.
func (r *Reader) Export(ctx context.Context, id string, file io.Writer) error {
	// The summary goes as it is stored. If the run's process died, the importing store infers that as this one does.
	stored, err := r.store.Runs.Get(ctx, id)
	if err != nil {
		return err
	}
	if stored.Damage != nil {
		return stored.Damage
	}
	if _, err := r.locator.stopped(ctx, id); err != nil {
		return err
	}
	w, err := export.NewWriter(file)
	if err != nil {
		return err
	}
	if err := w.Write(&journalv1.ExportPart{Kind: &journalv1.ExportPart_Run{Run: stored.Run}}); err != nil {
		return err
	}
	if err := r.store.Export(ctx, id, w.Write); err != nil {
		return err
	}
	now, err := r.store.Runs.Get(ctx, id)
	if err != nil {
		return err
	}
	if now.Run.GetCursor() != stored.Run.GetCursor() {
		return Refused.errorf("run %s changed while it was exported; try again", id)
	}
	return w.Close()
}
