package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/content"
)

// ErrPageToken is a page token that List did not give out.
var ErrPageToken = errors.New("the page token is not valid")

// Stored is a run's summary as last committed, with its lease.
type Stored struct {
	Run   *runnerv1.Run
	Lease ownership.Holder
	// Updated is when the summary was committed.
	Updated time.Time
	// Recover says that a server should take the run up if nothing works on it.
	Recover bool
	// Damage is set if the summary cannot be read. Run then stands in for it, so that the run can be listed and removed.
	Damage error
}

// Filter picks runs. Each field is optional.
type Filter struct {
	Workspace, SessionID, Name string
	Before                     time.Time
	Paused                     bool
	IDs                        []string
}

// Summaries reads the table of runs.
type Summaries struct{ db *db.DB }

const selectRuns = `SELECT id, workspace, name, created, updated, summary, checksum, recover,
	COALESCE(token, ''), COALESCE(owner, ''), COALESCE(address, '') FROM runs LEFT JOIN run_leases ON run_id = id WHERE `

func (s *Summaries) selectRuns(ctx context.Context, where string, args ...any) (found []Stored, err error) {
	err = s.eachRun(ctx, func(stored Stored) { found = append(found, stored) }, where, args...)
	return found, err
}

func (s *Summaries) eachRun(ctx context.Context, visit func(Stored), where string, args ...any) error {
	err := s.db.Each(ctx, func(rows *sql.Rows) error {
		var workspace, name, summary sql.RawBytes
		var created, updated int64
		var checksum sql.NullInt64
		stored := Stored{Run: &runnerv1.Run{}}
		lease := &stored.Lease
		err := rows.Scan(&lease.ID, &workspace, &name, &created, &updated, &summary, &checksum, &stored.Recover,
			&lease.Token, &lease.Owner, &lease.Address)
		if err != nil {
			return err
		}
		if err = proto.Unmarshal(summary, stored.Run); checksum.Valid && checksum.Int64 != content.Checksum(summary) {
			err = errChecksum
		}
		if err != nil {
			stored.Damage, stored.Recover = damaged(lease.ID, "its summary", err), false
			stored.Run = &runnerv1.Run{
				Id: lease.ID, Workspace: string(workspace), Name: string(name), CreateTime: timestamppb.New(time.UnixMicro(created)),
				Status: runnerv1.RunStatus_RUN_STATUS_FAILED, Error: stored.Damage.Error(),
			}
		}
		stored.Updated = time.UnixMicro(updated)
		visit(stored)
		return nil
	}, selectRuns+where, args...)
	if err != nil {
		return fmt.Errorf("read runs: %w", err)
	}
	return nil
}

// Get returns one run.
func (s *Summaries) Get(ctx context.Context, id string) (Stored, error) {
	found, err := s.selectRuns(ctx, "id = $1", id)
	if err != nil {
		return Stored{}, err
	}
	if len(found) == 0 {
		return Stored{}, fmt.Errorf("%w: %s", ErrRunNotFound, id)
	}
	return found[0], nil
}

// List returns a page of runs, newest first, and the token of the next page if there is one.
func (s *Summaries) List(ctx context.Context, filter Filter, size int, token string) ([]Stored, string, error) {
	where, args := "TRUE", []any{}
	and := func(condition string, values ...any) {
		for _, value := range values {
			args = append(args, value)
			condition = strings.Replace(condition, "?", "$"+strconv.Itoa(len(args)), 1)
		}
		where += " AND " + condition
	}
	if filter.Workspace != "" {
		and("workspace = ?", filter.Workspace)
	}
	if filter.SessionID != "" {
		and("session_id <> '' AND session_id = ?", filter.SessionID) // the first half lets the partial index serve
	}
	if filter.Name != "" {
		and("name = ?", filter.Name)
	}
	if len(filter.IDs) > 0 {
		ids := make([]any, len(filter.IDs))
		for i, id := range filter.IDs {
			ids[i] = id
		}
		and("id IN (?"+strings.Repeat(", ?", len(ids)-1)+")", ids...)
	}
	if !filter.Before.IsZero() {
		and("created < ?", filter.Before.UnixMicro())
	}
	if token != "" {
		micros, id, _ := strings.Cut(token, "-")
		created, err := strconv.ParseInt(micros, 10, 64)
		if err != nil {
			return nil, "", ErrPageToken
		}
		and("(created, id) < (?, ?)", created, id)
	}
	where += " ORDER BY created DESC, id DESC"
	// The status is inside the summary, so the database cannot tell how many rows fill a page of paused runs.
	if !filter.Paused {
		where += " LIMIT " + strconv.Itoa(size+1)
	}
	var found []Stored
	err := s.eachRun(ctx, func(stored Stored) {
		matches := !filter.Paused || stored.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED
		if matches && len(found) <= size {
			found = append(found, stored)
		}
	}, where, args...)
	if err != nil || len(found) <= size {
		return found, "", err
	}
	last := found[size-1].Run
	return found[:size], fmt.Sprintf("%d-%s", last.GetCreateTime().AsTime().UnixMicro(), last.GetId()), nil
}

// Active returns the runs that have a lease or changed after since.
func (s *Summaries) Active(ctx context.Context, since time.Time) ([]Stored, error) {
	return s.selectRuns(ctx, "id IN (SELECT run_id FROM run_leases UNION SELECT id FROM runs WHERE updated > $1)", since.UnixMicro())
}

// Recoverable returns the runs that a server started and that have not ended by themselves.
func (s *Summaries) Recoverable(ctx context.Context) ([]Stored, error) {
	return s.selectRuns(ctx, "recover = 1")
}

func saveSummary(ctx context.Context, tx *sql.Tx, run *runnerv1.Run, recoverable bool, rows rowCount) error {
	summary, err := proto.Marshal(run)
	if err != nil {
		return err
	}
	flag := 0
	if recoverable {
		flag = 1
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (id) DO UPDATE SET workspace = $2, session_id = $3, name = $4, updated = $6, recover = $7, summary = $8, checksum = $9,
			row_count = runs.row_count + $10, counted_to = $11`,
		run.GetId(), run.GetWorkspace(), run.GetOrigin().GetSessionId(), run.GetName(),
		run.GetCreateTime().AsTime().UnixMicro(), time.Now().UnixMicro(), flag, summary, content.Checksum(summary),
		rows.added, max(rows.lastPosition, run.GetCursor()))
	return err
}
