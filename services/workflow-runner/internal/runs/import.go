package runs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/export"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/replies"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// Importer brings exported runs into the store, each whole or not at all.
type Importer struct {
	store   *journal.Store
	held    *holdings
	locator *Locator
	feed    *Feed
	config  configv1.ConfigServiceClient
	home    string
}

// Import stores the run in a file, for the caller and in the request's workspace.
func (im *Importer) Import(ctx context.Context, req *runnerv1.ImportRunRequest, upload io.Reader) (*runnerv1.ImportRunResponse, error) {
	settings, err := im.config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: req.GetWorkspace()})
	if err != nil {
		return nil, err
	}
	// The file is read twice, so that nothing is stored before all of it has been checked.
	file, err := im.spool(upload)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	verified, err := export.Verify(ctx, io.NewSectionReader(file, 0, runnerv1.MaxExportBytes))
	if err != nil {
		return nil, err
	}

	adoption := &export.Adoption{
		ID: verified.Run.GetId(), From: verified.Run.Folder(),
		Workspace: settings.GetSnapshot().GetWorkspace(), Owner: rpc.CallerOf(ctx).Person,
	}
	if req.GetForReplay() {
		adoption.ID = runID(adoption.Workspace + string(verified.Digest))
	}
	response := &runnerv1.ImportRunResponse{}
	switch stored, err := im.store.Runs.Get(ctx, adoption.ID); {
	case errors.Is(err, journal.ErrRunNotFound):
		offersReplies := !req.GetForReplay() && verified.Run.GetReplay() == ""
		if response, err = im.write(ctx, io.NewSectionReader(file, 0, runnerv1.MaxExportBytes), adoption, offersReplies); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	case !isAsFarAs(stored.Run, verified.Run):
		return nil, Refused.errorf("the store has run %s in another state than the file; remove that run, then import", adoption.ID)
	default:
		response.AlreadyStored = true
	}
	at, err := im.locator.locate(ctx, adoption.ID)
	if err != nil {
		return nil, err
	}
	if response.Run = at.shown(); !response.GetAlreadyStored() {
		im.feed.changed(response.GetRun())
	}
	return response, nil
}

// isAsFarAs reports whether a stored run has got at least as far as an exported one.
func isAsFarAs(stored, exported *runnerv1.Run) bool {
	if stored.GetAttempt() != exported.GetAttempt() {
		return stored.GetAttempt() > exported.GetAttempt()
	}
	return proto.Equal(stored.GetAttemptTime(), exported.GetAttemptTime()) && stored.GetCursor() >= exported.GetCursor()
}

// spool copies an upload to a file with no name, which even a crash cannot leave behind.
func (im *Importer) spool(upload io.Reader) (*os.File, error) {
	file, err := os.CreateTemp(im.home, ".import-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", journal.ErrUnwritable, err)
	}
	_ = os.Remove(file.Name()) // at worst it stays
	size, err := io.Copy(file, io.LimitReader(upload, runnerv1.MaxExportBytes+1))
	if size > runnerv1.MaxExportBytes {
		err = Invalid.errorf("%v", runnerv1.ErrExportTooLarge)
	}
	if _, onDisk := errors.AsType[*os.PathError](err); onDisk {
		err = fmt.Errorf("%w: %w", journal.ErrUnwritable, err)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (im *Importer) write(
	ctx context.Context, file io.Reader, adoption *export.Adoption, offersReplies bool,
) (*runnerv1.ImportRunResponse, error) {
	h, err := im.reserve(ctx, adoption.ID)
	if err != nil {
		return nil, err
	}
	defer im.held.release(h)

	var run *runnerv1.Run
	var offers replies.Offers
	w := im.store.BeginImport(h.lease)
	_, err = export.Read(file, func(part *journalv1.ExportPart) error {
		if adoption.Adopt(part); part.GetRun() != nil {
			run = part.GetRun()
			return nil
		}
		if offersReplies {
			offers.Add(part)
		}
		return errors.Join(w.Add(part), ctx.Err())
	})
	if err == nil {
		err = w.AddToHistory(resume.MoveEntry(adoption.Move()))
	}
	if err == nil {
		err = w.End(run, offers.Replies, auditEntry(ctx, "import", run))
	}
	if err != nil {
		ctx := context.WithoutCancel(ctx)
		_ = im.store.Remover.WithRoom(ctx, func() error { return im.store.Remover.Delete(ctx, h.lease) }) // err is the one to tell
		_ = im.store.Remover.Purge(ctx)
		return nil, err
	}

	return &runnerv1.ImportRunResponse{Replies: int32(len(offers.Replies)), Warnings: adoption.Warnings(run)}, nil
}

// reserve takes the lease of an id, and sees to it that the store has nothing else of that id.
func (im *Importer) reserve(ctx context.Context, id string) (*holding, error) {
	if err := im.removeAbandoned(ctx); err != nil {
		return nil, err
	}
	errBusy := Refused.errorf("run %s is being imported by someone else", id)
	h, err := im.held.add(ctx, id)
	if errors.Is(err, ErrLive) {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	if err = h.lease.Take(ctx, ownership.Holder{}); errors.Is(err, ownership.ErrTaken) {
		err = errBusy
	} else if err == nil {
		if _, err = im.store.Runs.Get(ctx, id); err == nil {
			err = errBusy
		} else if errors.Is(err, journal.ErrRunNotFound) {
			err = im.store.Remover.Purge(ctx) // of a run with this id that was removed
		}
	}
	if err != nil {
		im.held.release(h)
		return nil, err
	}
	return h, nil
}

// removeAbandoned marks for removal what the imports wrote whose processes died.
func (im *Importer) removeAbandoned(ctx context.Context) error {
	imports, err := im.store.Imports(ctx)
	if err != nil {
		return err
	}
	for _, holder := range imports {
		if alive, err := im.store.Leases.Elsewhere(ctx, holder); err != nil {
			return err
		} else if alive || holder.Owner == im.store.Leases.Owner() {
			continue
		}
		lease, err := im.store.Leases.New(ctx, holder.ID)
		if err != nil {
			return err
		}
		if err = lease.Take(ctx, holder); err == nil {
			// The import may have ended, and its process with it, since the list was read.
			if _, err = im.store.Runs.Get(ctx, holder.ID); errors.Is(err, journal.ErrRunNotFound) {
				err = im.store.Remover.Delete(ctx, lease)
			}
			lease.Release()
		}
		if err != nil && !errors.Is(err, ownership.ErrTaken) {
			return err
		}
	}
	return nil
}
