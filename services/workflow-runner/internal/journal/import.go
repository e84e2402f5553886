package journal

import (
	"context"
	"database/sql"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/ownership"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// importBatchBytes keeps an import's commits short, so that live runs do not wait for it.
const importBatchBytes = 1 << 20

// Importer writes an exported run's entries at the positions that they had. The run is unknown until End.
type Importer struct {
	tables  *tables
	pending batch
	bytes   int
	// historyEnd is the position of the last entry of the resume history.
	historyEnd int64
}

// BeginImport needs the lease of an id that the store has nothing of.
func (s *Store) BeginImport(lease *ownership.Lease) *Importer {
	return &Importer{tables: s.tablesFor(Attempt{Lease: lease})}
}

// Add takes the entries of each stream in the order of their positions.
func (im *Importer) Add(part *journalv1.ExportPart) error {
	stream, entry := EntryOf(part)
	if stream == streamLedger {
		im.historyEnd = part.GetPosition()
	}
	// Readers find an attempt's entries by the positions of their rows.
	if last := im.pending.open[stream]; last != nil && attemptAt(last.position) != attemptAt(part.GetPosition()) {
		delete(im.pending.open, stream)
	}
	r := im.pending.rowFor(stream)
	r.position = part.GetPosition()
	r.cover(int64(part.GetEvent().GetCall().GetId()))
	r.cover(part.GetHistory().GetRecord().GetId())
	if err := r.add(entry, stream != streamEvents); err != nil {
		return unwritable(err)
	}
	if im.bytes += proto.Size(entry); im.bytes < importBatchBytes {
		return nil
	}
	return im.commit()
}

func attemptAt(position int64) int32 { return int32(position >> 32) }

// AddToHistory puts an entry after those of the file.
func (im *Importer) AddToHistory(entry *journalv1.Entry) error {
	return im.Add(&journalv1.ExportPart{Position: im.historyEnd + 1, Kind: &journalv1.ExportPart_History{History: entry}})
}

// End makes the run and its replies known in one commit, which gives up the lease.
func (im *Importer) End(run *runnerv1.Run, offered []Reply, who *auditv1.Entry) error {
	im.pending.summary, im.pending.audit, im.pending.last = run, []*auditv1.Entry{who}, true
	im.pending.index = []indexChange{addReplies(offered)}
	if err := im.commit(); err != nil {
		return err
	}
	return im.tables.sync()
}

func (im *Importer) commit() error {
	err := im.tables.commit(&im.pending)
	if im.pending, im.bytes = (batch{}), 0; err != nil {
		return unwritable(err)
	}
	return nil
}

// Imports gives the leases of the imports that have not ended, whether or not their processes are alive.
func (s *Store) Imports(ctx context.Context) (leases []ownership.Holder, err error) {
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		var h ownership.Holder
		err := rows.Scan(&h.ID, &h.Token, &h.Owner, &h.Address)
		leases = append(leases, h)
		return err
	}, "SELECT run_id, token, owner, address FROM run_leases WHERE run_id NOT IN (SELECT id FROM runs)")
	return leases, err
}
