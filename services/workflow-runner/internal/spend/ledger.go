// Package spend keeps what runs and sessions cost, by day, person, workspace, workflow and model.
// Its rows name no run, so removing one leaves them as they are.
package spend

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/plaintext"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
)

const (
	// writeDelay lets many turns share one write. It is also what a crash can leave uncounted.
	writeDelay = 200 * time.Millisecond
	// totalsAge is how long other processes' spend can go unseen by the daily ceiling.
	totalsAge = time.Second
)

type key struct{ day, person, workspace, workflow, model string }

type amounts struct {
	input, output, reusedTokens int64
	cost, reusedCost            float64
}

// Ledger is one process's way to the table. It is safe for concurrent use.
//
// Each process has rows of its own, and writes their totals and not increments. So a write that is repeated counts once.
type Ledger struct {
	db     *db.DB
	log    *zap.Logger
	writer string

	// writing keeps an older total from overwriting a newer one. It is taken before mu.
	writing sync.Mutex

	mu        sync.Mutex
	totals    map[key]amounts
	unwritten map[key]bool
	timer     *time.Timer
	closed    bool
	// elsewhere holds, by person, today's cost in other processes.
	elsewhere map[string]reading
}

type reading struct {
	day  string
	cost float64
	at   time.Time
}

// NewLedger does no I/O. The runner's migrations make the table.
func NewLedger(database *db.DB, log *zap.Logger) *Ledger {
	return &Ledger{
		db: database, log: log, writer: rand.Text(),
		totals: map[key]amounts{}, unwritten: map[key]bool{}, elsewhere: map[string]reading{},
	}
}

func today() string { return time.Now().UTC().Format(time.DateOnly) }

// Add counts spend as today's. It never waits for the store.
func (l *Ledger) Add(s *spendv1.Spend) {
	k := key{today(), s.GetPerson(), s.GetWorkspace(), storable(s.GetWorkflow()), storable(s.GetModel())}
	l.mu.Lock()
	defer l.mu.Unlock()
	sum := l.totals[k]
	l.totals[k] = amounts{
		input: sum.input + s.GetInputTokens(), output: sum.output + s.GetOutputTokens(), cost: sum.cost + s.GetCost(),
		reusedTokens: sum.reusedTokens + s.GetReusedTokens(), reusedCost: sum.reusedCost + s.GetReusedCost(),
	}
	l.markUnwritten(k)
}

// markUnwritten needs mu.
func (l *Ledger) markUnwritten(k key) {
	l.unwritten[k] = true
	if l.timer == nil && !l.closed {
		l.timer = time.AfterFunc(writeDelay, func() {
			if err := l.Flush(context.Background()); err != nil {
				l.log.Debug("the spend record is behind", zap.Error(err)) // Flush tries again by itself
			}
		})
	}
}

// Flush writes what has been added.
func (l *Ledger) Flush(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	rows := l.takeUnwritten()
	if len(rows) == 0 {
		return nil
	}
	err := l.db.RetryTx(ctx, func(tx *sql.Tx) error {
		for k, a := range rows {
			_, err := tx.ExecContext(ctx, `INSERT INTO spend VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
				ON CONFLICT (day, person, writer, workspace, workflow, model) DO UPDATE
				SET input_tokens = $7, output_tokens = $8, cost = $9, reused_tokens = $10, reused_cost = $11`,
				k.day, k.person, l.writer, k.workspace, k.workflow, k.model,
				a.input, a.output, a.cost, a.reusedTokens, a.reusedCost)
			if err != nil {
				return err
			}
		}
		return nil
	})

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		for k := range rows {
			l.markUnwritten(k)
		}
		return fmt.Errorf("record the spend: %w", err)
	}
	// Yesterday's totals stay, as a turn that was counted just before midnight may still be added to them.
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	maps.DeleteFunc(l.totals, func(k key, _ amounts) bool { return k.day < yesterday && !l.unwritten[k] })
	return nil
}

// storable fits a name from a script into a key of the table, which PostgreSQL limits to about 2,700 bytes.
func storable(name string) string { return plaintext.Storable(plaintext.ClipBytes(name, 200)) }

func (l *Ledger) takeUnwritten() map[key]amounts {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	rows := map[key]amounts{}
	for k := range l.unwritten {
		rows[k] = l.totals[k]
	}
	clear(l.unwritten)
	return rows
}

// CostToday is all that a person has spent since midnight in UTC.
func (l *Ledger) CostToday(ctx context.Context, person string) (float64, error) {
	day := today()
	l.mu.Lock()
	others := l.elsewhere[person]
	l.mu.Unlock()
	if others.day != day || time.Since(others.at) > totalsAge {
		others = reading{day: day, at: time.Now()}
		err := l.db.Each(ctx, func(rows *sql.Rows) error { return rows.Scan(&others.cost) },
			`SELECT COALESCE(SUM(cost), 0) FROM spend WHERE day = $1 AND person = $2 AND writer <> $3`, day, person, l.writer)
		if err != nil {
			return 0, fmt.Errorf("read today's spend: %w", err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.elsewhere[person] = others
	cost := others.cost
	for k, a := range l.totals {
		if k.day == day && k.person == person {
			cost += a.cost
		}
	}
	return cost, nil
}

// Close writes what is left.
func (l *Ledger) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := l.Flush(ctx); err != nil {
		l.log.Warn("the latest spend was not recorded", zap.Error(err))
	}
}
