package store

import (
	"context"
	"database/sql"
	"hash/crc32"

	"github.com/skein/skein/services/session/internal/fault"
)

// bodyTables hold a session's messages, each with a checksum.
var bodyTables = []string{"session_events", "session_messages", "session_agents", "session_artifacts"}

func checksum(body []byte) int64 { return int64(crc32.ChecksumIEEE(body)) }

// isSound takes the word of a row from before there were checksums.
func isSound(body []byte, sum sql.NullInt64) bool { return !sum.Valid || sum.Int64 == checksum(body) }

func damaged(id, table string) error {
	return fault.WrongState.Errorf("session %s is damaged in the store: a row of %s fails its checksum", id, table)
}

// Check reads every session's state and transcript, and gives an error for each row that is damaged.
func (s *Store) Check(ctx context.Context) (damage []error, err error) {
	for _, table := range bodyTables {
		err := s.db.Each(ctx, func(rows *sql.Rows) error {
			var id string
			var body sql.RawBytes
			var sum sql.NullInt64
			if err := rows.Scan(&id, &body, &sum); err != nil {
				return err
			}
			if !isSound(body, sum) {
				damage = append(damage, damaged(id, table))
			}
			return nil
		}, `SELECT session_id, body, checksum FROM `+table)
		if err != nil {
			return nil, err
		}
	}
	err = s.eachRecord(ctx, func(r Record) {
		if r.Damage != nil {
			damage = append(damage, r.Damage)
		}
	}, "")
	return damage, err
}
