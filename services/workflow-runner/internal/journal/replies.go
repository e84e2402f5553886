package journal

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/db"
)

// Reply says that a record's transcript holds the reply to a request.
type Reply struct {
	Key []byte
	// RunID is set in a reply that was found. A Writer uses its own run's.
	RunID  string
	Record int64
}

// indexChange is one step in the index of replies, made as part of a run's commit.
type indexChange func(ctx context.Context, tx *sql.Tx, runID string) error

func (w *Writer) changeIndex(change indexChange) {
	w.log.Append(func(s *logState) (time.Duration, error) {
		s.Last++
		s.Pending.index = append(s.Pending.index, change)
		return linger, nil
	})
}

// IndexReplies offers replies in the run's transcripts to other runs.
func (w *Writer) IndexReplies(replies []Reply) { w.changeIndex(addReplies(replies)) }

func addReplies(replies []Reply) indexChange {
	// The driver finds each parameter by a search of all, so a longer statement is a slower one.
	const rowsPerStatement = 32
	return func(ctx context.Context, tx *sql.Tx, runID string) error {
		for rows := range slices.Chunk(replies, rowsPerStatement) {
			values, args := make([]string, len(rows)), []any{time.Now().UnixMicro(), runID}
			for i, reply := range rows {
				values[i] = fmt.Sprintf("($1, $2, $%d, $%d)", len(args)+1, len(args)+2)
				args = append(args, reply.Key, reply.Record)
			}
			insert := "INSERT INTO run_replies (created, run_id, request, record) VALUES " + strings.Join(values, ", ")
			if _, err := tx.ExecContext(ctx, insert, args...); err != nil {
				return err
			}
		}
		return nil
	}
}

// WithdrawReplies stops offering the replies of one of the run's records.
func (w *Writer) WithdrawReplies(record int64) {
	w.changeIndex(func(ctx context.Context, tx *sql.Tx, runID string) error {
		_, err := tx.ExecContext(ctx, "DELETE FROM run_replies WHERE run_id = $1 AND record = $2", runID, record)
		return err
	})
}

// ReplaceReplies stops offering the replies of every record, in any run, that answered a request.
func (w *Writer) ReplaceReplies(key []byte) {
	w.changeIndex(func(ctx context.Context, tx *sql.Tx, _ string) error {
		_, err := tx.ExecContext(ctx,
			"DELETE FROM run_replies WHERE (run_id, record) IN (SELECT run_id, record FROM run_replies WHERE request = $1)", key)
		return err
	})
}

// ReplyIndex leads from a request to a stored reply.
type ReplyIndex struct{ db *db.DB }

// Find gives the newest reply to a request in any run but one, or nil.
func (x *ReplyIndex) Find(ctx context.Context, key []byte, exceptRun string) (*Reply, error) {
	return x.find(ctx, "request = $2", exceptRun, key)
}

// FindSimilar is Find for any key with a prefix.
func (x *ReplyIndex) FindSimilar(ctx context.Context, prefix []byte, exceptRun string) (*Reply, error) {
	const longestKey = 64
	last := slices.Concat(prefix, bytes.Repeat([]byte{0xff}, longestKey))
	return x.find(ctx, "request BETWEEN $2 AND $3", exceptRun, prefix, last)
}

func (x *ReplyIndex) find(ctx context.Context, condition string, args ...any) (found *Reply, _ error) {
	scan := func(rows *sql.Rows) error {
		found = &Reply{}
		return rows.Scan(&found.Key, &found.RunID, &found.Record)
	}
	err := x.db.Each(ctx, scan, "SELECT request, run_id, record FROM run_replies WHERE run_id <> $1 AND "+condition+
		" AND run_id NOT IN (SELECT run_id FROM run_removals) ORDER BY created DESC LIMIT 1", args...)
	if err != nil {
		return nil, fmt.Errorf("look up a stored reply: %w", err)
	}
	return found, nil
}

// purgeReplies removes about limit of a deleted run's entries from the index, and reports whether none is left.
func purgeReplies(ctx context.Context, tx *sql.Tx, runID string, limit int) (done bool, err error) {
	result, err := tx.ExecContext(ctx, `DELETE FROM run_replies WHERE run_id = $1 AND record IN
		(SELECT record FROM run_replies WHERE run_id = $1 LIMIT $2)`, runID, limit)
	if err != nil {
		return false, err
	}
	deleted, err := result.RowsAffected()
	return deleted < int64(limit), err
}
