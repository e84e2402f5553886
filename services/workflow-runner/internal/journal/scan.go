package journal

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/content"
)

// A scan fetches rows a page at a time, and holds no connection while it hands their entries on.
const (
	pageRows  = 512
	pageBytes = 64 << 10
)

// streams is what reading the entries of any stream takes.
type streams struct {
	db      *db.DB
	content *content.Store
	runs    *Summaries
}

// query picks entries of one stream.
type query[M proto.Message] struct {
	runID string
	// after is the position that the rows lie beyond.
	stream, after int64
	// newestFirst is for finding one entry, so it fetches one row at a time.
	newestFirst bool
	// covering, if not 0, leaves out the rows that cannot hold this call or record.
	covering int64
	// wanted, if set, picks entries before their large fields are loaded.
	wanted func(M) bool
	// fetchBytes, if set, replaces pageBytes.
	fetchBytes int
}

// scan hands entries to visit, which may end it with db.ErrEnough.
func scan[T any, M message[T]](ctx context.Context, s *streams, q query[M], visit func(M) error) error {
	return scanShallow(ctx, s, q, func(entry M, large largeFields) error {
		if err := s.load(ctx, entry, large); err != nil {
			return err
		}
		return visit(entry)
	})
}

// largeFields say where an entry's large fields are.
type largeFields struct {
	runID      string
	row        rowKey
	references []*journalv1.Reference
	// entriesAfter is how many entries follow this one in its row.
	entriesAfter int
}

// scanShallow is scan without loading the large fields.
func scanShallow[T any, M message[T]](ctx context.Context, s *streams, q query[M], visit func(M, largeFields) error) error {
	for before := int64(math.MaxInt64); ; {
		page, more, err := fetch(ctx, s, q, before)
		if err != nil {
			return fmt.Errorf("read the journal of %s: %w", q.runID, err)
		}
		for _, r := range page {
			if err := scanRow(q, r, visit); errors.Is(err, db.ErrEnough) {
				return nil
			} else if err != nil {
				return err
			}
			if q.newestFirst {
				before = r.position
			} else {
				q.after = r.position
			}
		}
		if !more {
			return nil
		}
	}
}

func fetch[M proto.Message](ctx context.Context, s *streams, q query[M], before int64) (page []*storedRow, more bool, err error) {
	statement := "SELECT " + rowColumns + " FROM run_journal WHERE run_id = $1 AND stream = $2 AND position > $3 AND position < $4"
	if q.covering != 0 {
		statement += fmt.Sprintf(" AND %d BETWEEN low_id AND high_id", q.covering)
	}
	order, limit, room := "ASC", pageRows, cmp.Or(q.fetchBytes, pageBytes)
	if q.newestFirst {
		order, limit = "DESC", 1
	}
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		r := &storedRow{}
		if err := rows.Scan(r.columns()...); err != nil {
			return err
		}
		page, room = append(page, r), room-len(r.body)
		if more = room <= 0 || len(page) == limit; more {
			return db.ErrEnough
		}
		return nil
	}, fmt.Sprintf("%s ORDER BY position %s LIMIT %d", statement, order, limit), q.runID, q.stream, q.after, before)
	return page, more, err
}

func scanRow[T any, M message[T]](q query[M], r *storedRow, visit func(M, largeFields) error) error {
	unpacked, err := r.unpack()
	if err != nil {
		return damagedRow(q.runID, r.rowKey, err)
	}
	entries, err := decode[T, M](unpacked.GetEntries())
	if err != nil {
		return damagedRow(q.runID, r.rowKey, err)
	}
	for n := range entries {
		if q.newestFirst {
			n = len(entries) - 1 - n
		}
		// The slice lets go of each entry, since a row may refer to far more than fits in memory.
		entry := entries[n]
		entries[n] = nil
		if q.wanted != nil && !q.wanted(entry) {
			continue
		}
		large := largeFields{runID: q.runID, row: r.rowKey, entriesAfter: len(entries) - 1 - n}
		for _, reference := range unpacked.GetReferences() {
			if int(reference.GetEntry()) == n {
				large.references = append(large.references, reference)
			}
		}
		if err := visit(entry, large); err != nil {
			return err
		}
	}
	return nil
}

// load puts an entry's large fields back.
func (s *streams) load(ctx context.Context, entry proto.Message, large largeFields) error {
	for _, reference := range large.references {
		var text strings.Builder
		text.Grow(int(reference.GetSize()))
		if err := s.readContent(ctx, &text, large, reference, 0, reference.GetSize()); err != nil {
			return err
		}
		if err := putBack(entry.ProtoReflect(), reference.GetPath(), text.String()); err != nil {
			return err
		}
	}
	return nil
}

// readContent writes up to limit bytes of a large field, from an offset on.
func (s *streams) readContent(ctx context.Context, w io.Writer, of largeFields, field *journalv1.Reference, offset, limit int64) error {
	offset = min(offset, field.GetSize())
	err := s.content.Read(ctx, w, content.Digest(field.GetDigest()), offset, min(offset+limit, field.GetSize()))
	if errors.Is(err, content.ErrDamaged) {
		if _, err := s.runs.Get(ctx, of.runID); errors.Is(err, ErrRunNotFound) {
			return err // it was removed meanwhile
		}
		return damagedRow(of.runID, of.row, err)
	} else if err != nil {
		return fmt.Errorf("read the journal of %s: %w", of.runID, err)
	}
	return nil
}

// latest returns the last entry that a query picks, or nil.
func latest[T any, M message[T]](ctx context.Context, s *streams, q query[M]) (last M, err error) {
	q.newestFirst = true
	err = scan(ctx, s, q, func(entry M) error {
		last = entry
		return db.ErrEnough
	})
	return last, err
}
