package store

import (
	"context"
	"database/sql"
	"time"
)

// Notice is one event on its way to one destination.
type Notice struct {
	ID, Destination string
	Created         time.Time
	Tries           int
	Body            []byte
}

// AddNotice stores a notice, unless it is known. One that is to be sent is due at once, by any clock.
func (s *Store) AddNotice(ctx context.Context, n Notice, send bool) error {
	due := 0
	if send {
		due = 1
	}
	_, err := s.exec(ctx, "INSERT INTO notices VALUES ($1, $2, $3, $4, 0, $5) ON CONFLICT DO NOTHING",
		n.ID, n.Destination, micros(n.Created), due, n.Body)
	return err
}

// DueNotices gives for each destination the oldest notices that are due, so that one with many holds up no other.
func (s *Store) DueNotices(ctx context.Context, now time.Time, perDestination int) (due []Notice, err error) {
	const query = `SELECT id, destination, created, tries, body FROM (
		SELECT *, ROW_NUMBER() OVER (PARTITION BY destination ORDER BY tries, created) AS place FROM notices WHERE due > 0 AND due <= $1
	) AS ranked WHERE place <= $2 ORDER BY created`
	err = s.db.Each(ctx, func(rows *sql.Rows) error {
		var n Notice
		var created int64
		err := rows.Scan(&n.ID, &n.Destination, &created, &n.Tries, &n.Body)
		n.Created = fromMicros(created)
		due = append(due, n)
		return err
	}, query, micros(now), perDestination)
	return due, err
}

// ClaimNotice counts a try, and keeps other replicas from making one before `until`. It fails to if one was quicker.
func (s *Store) ClaimNotice(ctx context.Context, n Notice, until time.Time) (bool, error) {
	return s.exec(ctx, "UPDATE notices SET tries = tries + 1, due = $3 WHERE id = $1 AND destination = $2 AND tries = $4 AND due > 0",
		n.ID, n.Destination, micros(until), n.Tries)
}

// SetNoticeDue says when to try again. The zero time is never.
func (s *Store) SetNoticeDue(ctx context.Context, n Notice, due time.Time) error {
	_, err := s.exec(ctx, "UPDATE notices SET due = $3 WHERE id = $1 AND destination = $2 AND due > 0", n.ID, n.Destination, micros(due))
	return err
}

// ForgetNotices removes those that are done with, and older than before.
func (s *Store) ForgetNotices(ctx context.Context, before time.Time) error {
	_, err := s.exec(ctx, "DELETE FROM notices WHERE due = 0 AND created < $1", micros(before))
	return err
}

// Cursor gives the time up to which the changes of runs have been looked at. The first call for a scope makes that now.
func (s *Store) Cursor(ctx context.Context, scope string, now time.Time) (time.Time, error) {
	if _, err := s.exec(ctx, "INSERT INTO notice_cursors VALUES ($1, $2) ON CONFLICT DO NOTHING", scope, micros(now)); err != nil {
		return time.Time{}, err
	}
	var since int64
	scan := func(rows *sql.Rows) error { return rows.Scan(&since) }
	err := s.db.Each(ctx, scan, "SELECT since FROM notice_cursors WHERE workspaces = $1", scope)
	return fromMicros(since), err
}

// SetCursor moves it.
func (s *Store) SetCursor(ctx context.Context, scope string, since time.Time) error {
	_, err := s.exec(ctx, "UPDATE notice_cursors SET since = $2 WHERE workspaces = $1", scope, micros(since))
	return err
}
