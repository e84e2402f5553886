//go:build full

package upgrade_test

import (
	"testing"

	"github.com/skein/skein/internal/dbtest"
)

func TestReleasedPostgresStoresOpenAndGoOn(t *testing.T) {
	postgres := dbtest.StartPostgres(t)
	forEachRelease(t, func(t *testing.T, release string) {
		s := newSite(t)
		goOn(t, s, restore(t, s, release, "postgres", postgres.NewDatabase(release)))
		s = newSite(t)
		goOn(t, s, exportAndImport(s, restore(t, s, release, "postgres", postgres.NewDatabase(release+"_exported"))))
	})
}
