package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
)

// ErrEnough is what a scan function returns to end Each early, without an error.
var ErrEnough = errors.New("enough rows")

// Each runs a query and hands every row to scan. If PostgreSQL goes away
// meanwhile, it runs the query again and skips the rows that scan has had.
func (d *DB) Each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	for i, arg := range args {
		// PostgreSQL refuses a NUL in text, and no id or path holds one.
		if text, ok := arg.(string); ok && strings.ContainsRune(text, 0) {
			args[i] = strings.ReplaceAll(text, "\x00", " ")
		}
	}
	scanned := 0
	return d.Retry(ctx, func() error {
		rows, err := d.QueryContext(ctx, query, args...)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		defer rows.Close()
		for n := 1; rows.Next(); n++ {
			if n <= scanned {
				continue
			}
			scanned = n
			if err := scan(rows); errors.Is(err, ErrEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return rows.Err()
	})
}
