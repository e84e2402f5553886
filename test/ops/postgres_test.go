//go:build full

package ops_test

import (
	"net/url"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/test/internal/site"
)

func TestOnPostgreSQL(t *testing.T) {
	postgres := dbtest.StartPostgres(t)
	for name, test := range map[string]func(*testing.T, *site.Site){
		"runs": outlivesARun, "sessions": oneRecord,
		"secrets": func(t *testing.T, s *site.Site) { recordsNoSecret(t, s, modelKey+" "+token+" "+dbPassword) },
	} {
		address, err := url.Parse(postgres.NewDatabase(name))
		site.Must(t, err)
		address.User = url.UserPassword(address.User.Username(), dbPassword)
		t.Run(name, func(t *testing.T) {
			s := site.New(t)
			s.Setenv("SKEIN_DATABASE_URL", address.String())
			test(t, s)
		})
	}
}
