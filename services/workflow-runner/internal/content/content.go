// Package content stores large texts under their SHA-256: compressed, with a checksum, and once however many runs hold them.
// A text is removed with the last run that holds it. The journal's migrations make the tables.
package content

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/intern"
)

// partBytes is how much of a text one row holds, so that no text is ever copied whole on its way in or out.
const partBytes = 256 << 10

// ErrDamaged is a text that is not as it was stored.
var ErrDamaged = errors.New("a stored text is missing or fails its checksum")

// Digest names a text.
type Digest = [sha256.Size]byte

// Sum gives a text's digest.
func Sum(text string) Digest { return intern.Of(text).Digest() }

// Store is the tables of texts, and of which run holds which.
type Store struct {
	db                   *db.DB
	hold, insert, lookUp *sql.Stmt
}

const selectParts = "SELECT part, body, checksum FROM run_content WHERE digest = $1 AND part BETWEEN $2 AND $3 ORDER BY part"

// Open expects the tables to exist.
func Open(ctx context.Context, database *db.DB) (*Store, error) {
	s := &Store{db: database}
	for statement, query := range map[**sql.Stmt]string{
		&s.hold:   "INSERT INTO run_content_holders VALUES ($1, $2) ON CONFLICT DO NOTHING",
		&s.insert: "INSERT INTO run_content VALUES ($1, $2, $3, $4) ON CONFLICT (digest, part) DO UPDATE SET checksum = $3, body = $4",
		&s.lookUp: selectParts,
	} {
		var err error
		if *statement, err = database.PrepareWrite(ctx, query); err != nil {
			return nil, fmt.Errorf("prepare the content store: %w", err)
		}
	}
	return s, nil
}

// Text is one to store.
type Text struct {
	Digest Digest
	Text   string
}

// Put makes a run hold texts, and stores those that are new. Give them in the
// order of their digests, so that two transactions cannot wait for each other.
func (s *Store) Put(ctx context.Context, tx *sql.Tx, runID string, texts []Text) error {
	if len(texts) == 0 {
		return nil
	}
	if err := s.lock(ctx, tx, "pg_advisory_xact_lock_shared"); err != nil {
		return err
	}
	for _, t := range texts {
		if _, err := tx.StmtContext(ctx, s.hold).ExecContext(ctx, runID, t.Digest[:]); err != nil {
			return err
		}
		// A damaged copy is replaced, or it would spoil every later run that meets the same text.
		intact, err := s.intact(ctx, tx, t)
		if err == nil && !intact {
			err = s.write(ctx, tx, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lock keeps Release from removing a text that a transaction beside it has just found to be there. SQLite has one writer anyway.
func (s *Store) lock(ctx context.Context, tx *sql.Tx, function string) error {
	if !s.db.Postgres() {
		return nil
	}
	_, err := tx.ExecContext(ctx, "SELECT "+function+"(hashtextextended('run_content', 0))")
	return err
}

func (s *Store) intact(ctx context.Context, tx *sql.Tx, t Text) (bool, error) {
	rows, err := tx.StmtContext(ctx, s.lookUp).QueryContext(ctx, t.Digest[:], 0, len(t.Text)/partBytes)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	sound := 0
	for rows.Next() {
		if _, err := scanPart(rows, t.Digest); err == nil {
			sound++
		}
	}
	return sound*partBytes >= len(t.Text), rows.Err()
}

func (s *Store) write(ctx context.Context, tx *sql.Tx, t Text) error {
	insert := tx.StmtContext(ctx, s.insert)
	var raw, packed []byte
	for part, rest := int64(0), t.Text; rest != ""; part++ {
		size := min(len(rest), partBytes)
		raw, rest = append(raw[:0], rest[:size]...), rest[size:]
		packed = Pack(packed[:0], raw)
		if _, err := insert.ExecContext(ctx, t.Digest[:], part, checksumOf(packed, t.Digest, part), packed); err != nil {
			return err
		}
	}
	return nil
}

func checksumOf(packed []byte, digest Digest, part int64) int64 {
	return Checksum(packed, int64(binary.LittleEndian.Uint64(digest[:])), part)
}

// scanPart checks a row of selectParts. The bytes are good until the next row.
func scanPart(rows *sql.Rows, digest Digest) (packed sql.RawBytes, err error) {
	var part, checksum int64
	if rows.Scan(&part, &packed, &checksum) != nil || checksum != checksumOf(packed, digest, part) {
		return nil, ErrDamaged
	}
	return packed, nil
}

// Read writes a text's bytes from one offset up to another. If it fails, what it wrote must not be used.
func (s *Store) Read(ctx context.Context, w io.Writer, digest Digest, from, to int64) error {
	buffer := make([]byte, 0, min(to, partBytes))
	skip, left := from%partBytes, to-from
	err := s.db.Each(ctx, func(rows *sql.Rows) error {
		packed, err := scanPart(rows, digest)
		if err != nil {
			return err
		}
		raw, err := Unpack(buffer, packed)
		if err != nil {
			return err
		}
		written, err := w.Write(raw[min(skip, int64(len(raw))):min(skip+left, int64(len(raw)))])
		skip, left = 0, left-int64(written)
		return err
	}, selectParts, digest[:], from/partBytes, (to-1)/partBytes)
	if err == nil && left > 0 {
		err = ErrDamaged
	}
	return err
}

// Release ends a run's hold on up to limit texts, and removes those that no other run holds.
func (s *Store) Release(ctx context.Context, tx *sql.Tx, runID string, limit int) (done bool, err error) {
	if err := s.lock(ctx, tx, "pg_advisory_xact_lock"); err != nil {
		return false, err
	}
	const some = "SELECT digest FROM run_content_holders WHERE run_id = $1 ORDER BY digest LIMIT $2"
	_, err = tx.ExecContext(ctx, `DELETE FROM run_content WHERE digest IN (`+some+`)
		AND NOT EXISTS (SELECT 1 FROM run_content_holders h WHERE h.digest = run_content.digest AND h.run_id <> $1)`, runID, limit)
	if err != nil {
		return false, err
	}
	result, err := tx.ExecContext(ctx, "DELETE FROM run_content_holders WHERE run_id = $1 AND digest IN ("+some+")", runID, limit)
	if err != nil {
		return false, err
	}
	released, err := result.RowsAffected()
	return released < int64(limit), err
}

// DamagedRuns reads every text, and returns the runs that hold one which is damaged or missing.
func (s *Store) DamagedRuns(ctx context.Context) (runIDs []string, err error) {
	var damaged [][]byte
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		var digest []byte
		var part, checksum int64
		var packed sql.RawBytes
		err := rows.Scan(&digest, &part, &checksum, &packed)
		if err != nil || len(digest) != sha256.Size || checksum != checksumOf(packed, Digest(digest), part) {
			damaged = append(damaged, digest)
		}
		return nil
	}, "SELECT digest, part, checksum, body FROM run_content")
	collect := func(rows *sql.Rows) error {
		runIDs = append(runIDs, "")
		return rows.Scan(&runIDs[len(runIDs)-1])
	}
	for _, digest := range damaged {
		err = errors.Join(err, s.db.Each(ctx, collect, "SELECT run_id FROM run_content_holders WHERE digest = $1", digest))
	}
	const missing = `SELECT DISTINCT run_id FROM run_content_holders h
		WHERE NOT EXISTS (SELECT 1 FROM run_content c WHERE c.digest = h.digest)`
	err = errors.Join(err, s.db.Each(ctx, collect, missing))
	return runIDs, err
}
