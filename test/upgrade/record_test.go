//go:build record

package upgrade_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

var release = flag.String("release", "", "the folder of testdata to write")

func TestRecord(t *testing.T) {
	if *release == "" {
		t.Fatal("name the folder with -release")
	}
	for kind, url := range map[string]string{"sqlite": "", "postgres": dbtest.StartPostgres(t).URL} {
		s := newSite(t)
		s.Setenv("SKEIN_DATABASE_URL", url)
		stored := play(t, s)
		dump := dumpSQLite
		if url != "" {
			dump = dumpPostgres
		}
		rows := dump(t, s, url)
		// These come after the dump, because a report may mark a killed run as interrupted.
		for _, command := range [][]string{
			{"show", stored.Runs["finished"], "--transcripts"}, {"show", stored.Runs["paused"], "--transcripts"},
			{"show", stored.Runs["killed"], "--transcripts"}, {"runs"}, {"audit"}, {"extensions", "list"},
		} {
			r := report{Command: append(command, "--json")}
			s.Run(r.Command...).Want(0).Decode(&r.Output)
			stored.Reports = append(stored.Reports, r)
		}
		reports, err := json.MarshalIndent(stored, "", " ")
		site.Must(t, err)
		folder := filepath.Join("testdata", *release)
		site.Must(t, os.MkdirAll(folder, 0o755))
		for extension, text := range map[string]string{".sql": rows, ".json": string(reports) + "\n"} {
			site.Must(t, os.WriteFile(filepath.Join(folder, kind+extension), []byte(movePaths(text, s.Project, placeholder)), 0o644))
		}
	}
}

func play(t *testing.T, s *site.Site) recording {
	stored := recording{Runs: map[string]string{}, Files: map[string]string{}}
	s.Run("trust", "--yes").Want(0)
	s.Run("extensions", "link", "depot", "--consent").Want(0)
	stored.Runs["finished"] = s.Run("run", "finished").Want(0).RunID()
	stored.Runs["paused"] = s.Run("run", "paused").Want(4).RunID()

	readNotes := scripted.Use("read_file", `{"file_path": "notes.txt"}`)
	s.Model.On("second", readNotes, scripted.Reply{Hang: true})
	killed := s.Start("run", "killed")
	stored.Runs["killed"] = killed.RunID()
	s.Model.Wait("second", 2)
	killed.SignalGroup(syscall.SIGKILL)
	killed.Wait()

	var chat struct{ SessionID string }
	s.Run("chat", "--json", "-p", "read the notes").Want(0).Decode(&chat)
	stored.Session = chat.SessionID

	for _, pattern := range []string{"state/*.json", "home/.qwen/extensions/*/*"} {
		paths, err := filepath.Glob(filepath.Join(s.Root, pattern))
		site.Must(t, err)
		for _, path := range paths {
			stored.Files[strings.TrimPrefix(path, s.Root+"/")] = s.Read(path)
		}
	}
	return stored
}

func dumpSQLite(t *testing.T, s *site.Site, _ string) string {
	database := open(t, s, "")
	defer database.Close()
	column := func(query string, args ...any) (values []string) {
		rows, err := database.QueryContext(t.Context(), query, args...)
		site.Must(t, err)
		defer rows.Close()
		for rows.Next() {
			var value string
			site.Must(t, rows.Scan(&value))
			values = append(values, value)
		}
		site.Must(t, rows.Err())
		return values
	}
	const own = ` FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'`
	statements := column(`SELECT sql` + own)
	for _, table := range column(`SELECT name` + own + ` AND type = 'table'`) {
		literals := column(`SELECT format('iif(typeof("%w") = ''blob'', lower(quote("%w")), quote("%w"))', name, name, name)
			FROM pragma_table_info(?)`, table)
		statements = append(statements, column(fmt.Sprintf(`SELECT 'INSERT INTO %s VALUES (' || %s || ')' FROM %[1]s`,
			table, strings.Join(literals, ` || ', ' || `)))...)
	}
	return "PRAGMA journal_mode = WAL;\nBEGIN;\n" + strings.Join(statements, ";\n") + ";\nCOMMIT;\n"
}

func dumpPostgres(t *testing.T, _ *site.Site, url string) string {
	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--inserts", "--no-owner", url).Output()
	site.Must(t, err)
	// Comments, psql's commands and settings would tie the dump to one version of PostgreSQL.
	return regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|)\n`).ReplaceAllString(string(dump), "")
}
