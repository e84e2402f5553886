package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// Filter picks sessions for a list.
type Filter struct {
	// Workspace is empty for all.
	Workspace string
	// Query is words that the name must have, in any letter case, or the start of the id.
	Query string
	// SkipBlank leaves out sessions in which nothing was ever said or run.
	SkipBlank bool
	// Owner keeps to one person's sessions, unless Everyone is set.
	Owner    *accessv1.Person
	Everyone bool
}

// Search is List for the sessions that pass a filter. The last page may be empty.
func (s *Store) Search(ctx context.Context, f Filter, cursor string, size int) (found []Record, next string, err error) {
	// The name lies inside the state's JSON, so it is matched here and not by the database.
	const rowsPerRead = 500
	for rows := size; ; rows = rowsPerRead {
		records, next, err := s.List(ctx, f, cursor, rows)
		if err != nil {
			return nil, "", err
		}
		for i, record := range records {
			if passes, err := s.passes(ctx, f, record); err != nil {
				return nil, "", err
			} else if passes {
				found = append(found, record)
			}
			if len(found) == size && i < len(records)-1 {
				return found, cursorAfter(record), nil
			}
		}
		if len(found) == size || next == "" {
			return found, next, nil
		}
		cursor = next
	}
}

func (s *Store) passes(ctx context.Context, f Filter, r Record) (used bool, err error) {
	query, name := strings.ToLower(strings.TrimSpace(f.Query)), strings.ToLower(r.Name)
	lacksAWord := slices.ContainsFunc(strings.Fields(query), func(word string) bool { return !strings.Contains(name, word) })
	// A few letters would match ids by chance.
	const shortestID = 8
	if matchesID := len(query) >= shortestID && strings.HasPrefix(r.ID, query); lacksAWord && !matchesID {
		return false, nil
	}
	if !f.SkipBlank || r.Name != "" || len(r.Runs)+len(r.Resting) > 0 {
		return true, nil
	}
	if r.LastEvent == 0 {
		return false, nil
	}
	// The first release left a session nameless if a host only ran workflows in it.
	const anyMessage = `SELECT 1 FROM session_messages WHERE session_id = $1 LIMIT 1`
	err = s.db.Each(ctx, func(*sql.Rows) error { used = true; return nil }, anyMessage, r.ID)
	return used, err
}
