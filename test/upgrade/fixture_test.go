package upgrade_test

import (
	"database/sql"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// recording is what a release left beside its database, and what it reported of it.
type recording struct {
	// Runs are ids by the workflow's name.
	Runs    map[string]string
	Session string
	// Files are by their path in the site.
	Files   map[string]string
	Reports []report
}

type report struct {
	Command []string
	Output  any
}

// placeholder stands for the project's path in a recording. Rows hold the path inside protobuf messages,
// which stay valid only if it keeps its length, so each site's project is padded to this one.
var placeholder = "/project" + strings.Repeat("_", 192)

func movePaths(text, from, to string) string {
	return strings.NewReplacer(from, to, hex.EncodeToString([]byte(from)), hex.EncodeToString([]byte(to))).Replace(text)
}

func newSite(t *testing.T) *site.Site {
	s := site.New(t)
	s.Project += strings.Repeat("_", len(placeholder)-len(s.Project))
	site.Must(t, os.MkdirAll(s.State, 0o700))
	s.Write("notes.txt", "a note\n")
	s.Write("depot/qwen-extension.json", `{"name": "depot", "version": "1.0.0"}`)
	s.Write("depot/workflows/count.js", "export const meta = { name: 'count', description: 'Counts' }\nreturn 3\n")
	s.Save("finished", `phase('Read')
log('reading')
const schema = { type: 'object', properties: { count: { type: 'number' } }, required: ['count'] }
const answers = await parallel([() => agent('read the notes', { label: 'reader' }), () => agent('count them', { schema })])
return [...answers, (await exec('echo ok')).stdout]`)
	s.Save("paused", `return [await agent('draft'), await checkpoint('Publish?'), await agent('publish')]`)
	s.Save("killed", `return [await agent('first'), await agent('second')]`)
	// A stopped run names the commit that it saw, so each site must make the same one.
	s.Setenv("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z")
	s.Setenv("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z")
	s.Commit()

	readNotes := scripted.Use("read_file", `{"file_path": "notes.txt"}`)
	s.Model.On("read the notes", readNotes, scripted.Say("a note"))
	s.Model.On("count them", scripted.Structured(`{"count": 3}`))
	s.Model.On("second", readNotes, scripted.Say("second done"))
	return s
}

// open reaches the site's database as it is, without the migrations that Skein would run. An empty url is SQLite.
func open(t *testing.T, s *site.Site, url string) *sql.DB {
	driver := "pgx"
	if url == "" {
		driver, url = "sqlite", filepath.Join(s.State, "skein.db")
	}
	database, err := sql.Open(driver, url)
	site.Must(t, err)
	return database
}

func restore(t *testing.T, s *site.Site, release, kind, url string) recording {
	stored, rows := readRecording(t, s, release, kind)
	database := open(t, s, url)
	defer database.Close()
	_, err := database.ExecContext(t.Context(), rows)
	site.Must(t, err)
	for name, text := range stored.Files {
		s.Write(filepath.Join(s.Root, name), text)
	}
	s.Setenv("SKEIN_DATABASE_URL", url)
	return stored
}
