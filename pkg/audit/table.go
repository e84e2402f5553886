package audit

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/plaintext"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
)

const defaultPageSize = 50

// MaxPageSize is the most entries that one page holds.
const MaxPageSize = 500

// Table names a service's table of entries, which its own migration makes.
type Table string

// Insert adds signed entries to the transaction of what they tell of. Adding one twice does no harm.
func (t Table) Insert(ctx context.Context, tx *sql.Tx, entries ...*auditv1.Entry) error {
	for _, e := range entries {
		body, err := proto.Marshal(e)
		if err == nil {
			_, err = tx.ExecContext(ctx, "INSERT INTO "+string(t)+" VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
				e.GetId(), e.GetWorkspace(), e.GetRunId(), e.GetSessionId(), e.GetActor(), e.GetAction(), body)
		}
		if err != nil {
			return fmt.Errorf("add to the audit record: %w", err)
		}
	}
	return nil
}

// List returns a page of entries, the newest first.
func (t Table) List(ctx context.Context, database *db.DB, req *auditv1.ListAuditRequest) (*auditv1.ListAuditResponse, error) {
	if _, err := hex.DecodeString(req.GetPageToken()); err != nil || req.GetPageSize() < 0 {
		return nil, status.Error(codes.InvalidArgument, "the page token or the page size is not valid")
	}
	where, args := conditions(req)
	query := fmt.Sprintf("SELECT entry FROM %s WHERE %s ORDER BY id DESC LIMIT %d", t, where, pageSize(req)+1)
	rows, err := database.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the audit record: %w", err)
	}
	defer rows.Close()
	found := &auditv1.ListAuditResponse{}
	for rows.Next() {
		var body sql.RawBytes
		e := &auditv1.Entry{}
		if err := cmp.Or(rows.Scan(&body), proto.Unmarshal(body, e)); err != nil {
			return nil, fmt.Errorf("read the audit record: %w", err)
		}
		found.Entries = append(found.Entries, e)
	}
	return Merge(req, found), rows.Err()
}

func conditions(req *auditv1.ListAuditRequest) (where string, args []any) {
	where = "TRUE"
	and := func(condition, value string) {
		if value != "" {
			args = append(args, plaintext.Storable(value))
			where += " AND " + strings.ReplaceAll(condition, "?", "$"+strconv.Itoa(len(args)))
		}
	}
	and("workspace = ?", req.GetWorkspace())
	// The first half of each lets a partial index serve.
	and("run_id <> '' AND run_id = ?", req.GetRun())
	and("session_id <> '' AND session_id = ?", req.GetSession())
	and("actor = ?", req.GetActor())
	and("(action = ? OR substr(action, 1, length(?) + 1) = ? || '.')", req.GetAction())
	and("id < ?", req.GetPageToken())
	if req.GetSince() != nil {
		and("id >= ?", idAt(req.GetSince().AsTime()))
	}
	if req.GetBefore() != nil {
		and("id < ?", idAt(req.GetBefore().AsTime()))
	}
	return where, args
}

func pageSize(req *auditv1.ListAuditRequest) int {
	return min(cmp.Or(int(req.GetPageSize()), defaultPageSize), MaxPageSize)
}

// Merge makes one page of the pages that several tables gave for a request.
func Merge(req *auditv1.ListAuditRequest, pages ...*auditv1.ListAuditResponse) *auditv1.ListAuditResponse {
	var all []*auditv1.Entry
	more := false
	for _, page := range pages {
		all, more = append(all, page.GetEntries()...), more || page.GetNextPageToken() != ""
	}
	slices.SortFunc(all, func(a, b *auditv1.Entry) int { return strings.Compare(b.GetId(), a.GetId()) })
	merged := &auditv1.ListAuditResponse{Entries: all[:min(len(all), pageSize(req))]}
	if more || len(all) > len(merged.Entries) {
		merged.NextPageToken = merged.Entries[len(merged.Entries)-1].GetId()
	}
	return merged
}
