package spend

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/plaintext"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	spendv1 "github.com/skein/skein/proto/skein/spend/v1"
)

const maxRows = 10_000

// ErrBadDay is a filter that is no date.
var ErrBadDay = errors.New("a day is written as 2027-01-31")

// columns are in the order of Spend's fields.
var columns = []spendv1.Dimension{
	spendv1.Dimension_DIMENSION_DAY, spendv1.Dimension_DIMENSION_PERSON, spendv1.Dimension_DIMENSION_WORKSPACE,
	spendv1.Dimension_DIMENSION_WORKFLOW, spendv1.Dimension_DIMENSION_MODEL,
}

// List sums the rows that match, in the groups asked for.
func (l *Ledger) List(ctx context.Context, req *spendv1.ListSpendRequest) (*spendv1.ListSpendResponse, error) {
	since, until := cmp.Or(req.GetSince(), "0001-01-01"), cmp.Or(req.GetUntil(), "9999-12-31")
	for _, day := range []string{since, until} {
		if _, err := time.Parse(time.DateOnly, day); err != nil {
			return nil, fmt.Errorf("%w, not as %q", ErrBadDay, day)
		}
	}
	if err := l.Flush(ctx); err != nil {
		return nil, err
	}
	list := &spendv1.ListSpendResponse{Total: &spendv1.Spend{}}
	err := l.db.Each(ctx, func(rows *sql.Rows) error {
		s := &spendv1.Spend{}
		err := rows.Scan(&s.Day, &s.Person, &s.Workspace, &s.Workflow, &s.Model,
			&s.InputTokens, &s.OutputTokens, &s.Cost, &s.ReusedTokens, &s.ReusedCost)
		list.Total.Add(s)
		if list.Truncated = len(list.Rows) == maxRows; !list.Truncated {
			list.Rows = append(list.Rows, s)
		}
		return err
	}, query(req.GetBy()), since, until, plaintext.Storable(req.GetWorkspace()), plaintext.Storable(req.GetPerson()))
	if err != nil {
		return nil, fmt.Errorf("read the spend: %w", err)
	}
	return list, nil
}

func query(by []spendv1.Dimension) string {
	var groups []string
	for _, dimension := range columns {
		column := plaintext.EnumWord(dimension)
		if !slices.Contains(by, dimension) {
			column = "CAST('' AS TEXT)"
		}
		groups = append(groups, column)
	}
	return `SELECT ` + strings.Join(groups, ", ") + `, CAST(SUM(input_tokens) AS BIGINT), CAST(SUM(output_tokens) AS BIGINT), SUM(cost),
		CAST(SUM(reused_tokens) AS BIGINT), SUM(reused_cost)
		FROM spend WHERE day BETWEEN $1 AND $2 AND $3 IN ('', workspace) AND $4 IN ('', person)
		GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 8 DESC, 6 DESC, 2, 3, 4, 5`
}

// Payer names who pays for an owner's work. With no owner it is the account that Skein runs as, such as "local:ci".
func Payer(owner *accessv1.Person) string {
	if owner != nil {
		return owner.GetName()
	}
	return localAccount()
}

// localAccount is looked up by its number, so that setting $USER does not open a new daily allowance.
var localAccount = sync.OnceValue(func() string {
	name := strconv.Itoa(os.Getuid())
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	return "local:" + plaintext.Storable(name)
})
