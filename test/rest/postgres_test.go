//go:build full

package rest_test

import (
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/test/internal/site"
)

func TestATeamsServerOnPostgreSQL(t *testing.T) {
	postgres := dbtest.StartPostgres(t)
	for name, url := range map[string]string{
		"direct":            postgres.NewDatabase("direct"),
		"through PgBouncer": postgres.ThroughPgBouncer(postgres.NewDatabase("pooled")),
	} {
		t.Run(name, func(t *testing.T) {
			s := site.New(t)
			s.Setenv("SKEIN_DATABASE_URL", url)
			spendADay(t, s)
		})
	}
}
