package sessions

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/eventlog"
	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// Directory lists sessions with what each is doing, and tells watchers of changes, on any replica.
type Directory struct {
	// changes has the one topic "".
	changes eventlog.Hub[summaryChange]
	stopped <-chan struct{}
	store   *store.Store
	slots   *slots
	// others is nil unless there are replicas.
	others *db.Channel
}

// summaryChange is news for a list of sessions.
type summaryChange struct {
	Summary *sessionv1.SessionSummary
	Deleted bool
}

// Replica gives the address of another replica that has the session now, or else nothing.
func (d *Directory) Replica(ctx context.Context, id string) (string, error) {
	if d.store.Address == "" || d.slots.loaded(id) != nil {
		return "", nil
	}
	return d.store.Replica(ctx, id)
}

// Summary is a stored session's line in a list.
func (d *Directory) Summary(ctx context.Context, record store.Record) *sessionv1.SessionSummary {
	if s := d.slots.loaded(record.ID); s != nil {
		return state.Summarize(s.State.Snapshot())
	}
	var activity state.Activity
	if record.Busy {
		// If the store cannot tell what another replica is doing, the line shows no activity.
		if replica, _ := d.Replica(ctx, record.ID); replica != "" {
			left, _ := recorder.ReadUnfinished(ctx, d.store, record)
			activity.Turn, activity.OpenRequests = left.InTurn(), len(left.Requests())
		}
	}
	return state.Summarize(record, activity)
}

// Watch sends an empty message, and then the changes to the caller's sessions in a workspace, or with "" in all.
func (d *Directory) Watch(ctx context.Context, workspace string, send func(*sessionv1.WatchSessionsResponse) error) error {
	box, stop := d.changes.Subscribe("")
	defer stop()
	own := store.ListKey(rpc.CallerOf(ctx).Person)
	for first := true; ; first = false {
		news := &sessionv1.WatchSessionsResponse{}
		for _, change := range box.Take() {
			switch {
			case workspace != "" && change.Summary.WorkspaceCwd != workspace:
			case store.ListKey(change.Summary.Owner) != own:
			case change.Deleted:
				news.DeletedIds = append(news.DeletedIds, change.Summary.SessionId)
			default:
				news.Sessions = append(news.Sessions, change.Summary)
			}
		}
		if first || len(news.Sessions)+len(news.DeletedIds) > 0 {
			if err := send(news); err != nil {
				return err
			}
		}
		select {
		case <-box.Ready:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.stopped:
			return fault.ErrStopping
		}
	}
}

func (d *Directory) announce(change summaryChange) {
	id := change.Summary.SessionId
	d.changes.Publish("", id, change)
	if d.others == nil {
		return
	}
	news := &sessionv1.WatchSessionsResponse{Sessions: []*sessionv1.SessionSummary{change.Summary}}
	if change.Deleted {
		news.DeletedIds = []string{id}
	}
	if encoded, err := proto.Marshal(news); err == nil {
		d.others.Send(id, encoded)
	}
}

// listen passes on what other replicas announce, and calls changed with each session's id, until ctx ends.
func (d *Directory) listen(ctx context.Context, changed func(id string)) {
	d.others.Listen(ctx, func(encoded []byte) {
		var news sessionv1.WatchSessionsResponse
		if proto.Unmarshal(encoded, &news) != nil {
			return
		}
		for _, summary := range news.Sessions {
			d.changes.Publish("", summary.SessionId, summaryChange{Summary: summary, Deleted: len(news.DeletedIds) > 0})
			changed(summary.SessionId)
		}
	})
}
