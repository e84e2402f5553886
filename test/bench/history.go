package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/skein/skein/pkg/db"
)

const fewRuns, manyRuns = 10, 10_000

// history times the commands and lists on a small store and on a large one, in turn, so that a busy
// spell on the machine touches both. It gives each time on the large one, in ms, and then its ratio.
func (b *bench) history() ([]float64, error) {
	walls, err := withStore(fewRuns, func(small []read) ([]float64, error) {
		return withStore(manyRuns, func(large []read) ([]float64, error) {
			// Reads are quick, and so noisy: they get more rounds.
			return (&bench{runs: 5 * b.runs}).medians(func() (walls []float64, _ error) {
				for i := range small {
					onSmall, smallErr := small[i]()
					onLarge, err := large[i]()
					if err := cmp.Or(smallErr, err); err != nil {
						return nil, err
					}
					walls = append(walls, onSmall.wall, onLarge.wall)
				}
				return walls, nil
			})
		})
	})
	var figures []float64
	for pair := range slices.Chunk(walls, 2) {
		figures = append(figures, pair[1]*1000, pair[1]/pair[0])
	}
	return figures, err
}

type read func() (cost, error)

// withStore fills a store with runs and sessions, and gives use `runs`, `show` and a page of each list.
func withStore(size int, use func([]read) ([]float64, error)) ([]float64, error) {
	return withRig(func(r *rig) (figures []float64, _ error) {
		var id string
		err := r.withServer(func(v *server) (err error) {
			id, err = v.storeRuns()
			return cmp.Or(err, v.storeSessions(size))
		})
		if err == nil && size > fewRuns {
			id, err = r.copyRun(id, size-fewRuns)
		}
		if err != nil {
			return nil, err
		}
		err = r.withServer(func(v *server) (err error) {
			page := func(path string) system {
				return timed(func(job) (string, error) { return v.fetch(http.MethodGet, fmt.Sprint(path, fewRuns), "") })
			}
			var reads []read
			for _, work := range []system{
				commandLine("runs"), commandLine("show", id),
				page("/v1/runs?pageSize="), page("/v1/sessions?size="), page("/v1/audit?pageSize="),
			} {
				reads = append(reads, func() (cost, error) { return work(r, job{}) })
			}
			figures, err = use(reads)
			return err
		})
		return figures, err
	})
}

// storeRuns has the server carry out the first runs, and returns the id of one.
func (v *server) storeRuns() (id string, _ error) {
	for range fewRuns {
		answer, err := v.overGRPC(job{lanes: 1, steps: 1})
		if err != nil {
			return "", err
		}
		id = runIDPattern.FindString(answer)
	}
	return id, nil
}

// copyRun stores a run n more times, with its journal and audit entries, and returns the id of a copy.
// Carrying them all out would take minutes. Ids are all as long, so one can be replaced inside an encoded message.
func (r *rig) copyRun(id string, n int) (string, error) {
	ctx := context.Background()
	store, err := db.Open(ctx, filepath.Join(r.root, "state"), "")
	if err != nil {
		return "", err
	}
	defer store.Close()
	const copies = `WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $2),
		copies AS (SELECT n, printf('wf_%012x', n) AS copy FROM numbers) `
	return fmt.Sprintf("wf_%012x", n), store.Tx(ctx, func(tx *sql.Tx) error {
		for _, statement := range []string{
			`INSERT INTO runs SELECT copy, workspace, session_id, name, created - n, updated - n, recover,
				CAST(replace(summary, $1, copy) AS BLOB), NULL, row_count, counted_to FROM runs, copies WHERE id = $1`,
			`INSERT INTO run_journal SELECT copy, stream, position, low_id, high_id, entries, checksum
				FROM run_journal, copies WHERE run_id = $1`,
			`INSERT INTO run_audit SELECT id || n, workspace, copy, session_id, actor, action, CAST(replace(entry, $1, copy) AS BLOB)
				FROM run_audit, copies WHERE run_id = $1`,
		} {
			if _, err := tx.ExecContext(ctx, copies+statement, id, n); err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *server) storeSessions(n int) error {
	for range n {
		if _, err := v.fetch(http.MethodPost, "/v1/sessions", `{"sessionScope": "thread"}`); err != nil {
			return err
		}
	}
	return nil
}
