// Package upgrade_test opens what released versions stored, and goes on from it.
//
// Each folder of testdata was written by a release's own binary. To add one:
//
//	SKEIN_BIN=/path/to/release go test -tags record ./test/upgrade -run Record -release format2
package upgrade_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestReleasedSQLiteStoresOpenAndGoOn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		s := newSite(t)
		goOn(t, s, restore(t, s, release, "sqlite", ""))
	})
}

func TestReleasedRunsAreExportedAndGoOn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		s := newSite(t)
		goOn(t, s, exportAndImport(s, restore(t, s, release, "sqlite", "")))
	})
}

// exportAndImport replaces each run with its export. The reports no longer hold, since an import drops who started a run.
func exportAndImport(s *site.Site, stored recording) recording {
	for _, id := range stored.Runs {
		s.Run("export", id, "--output", "../run.skein").Want(0)
		s.Run("rm", id).Want(0)
		s.Run("import", "../run.skein").Want(0)
	}
	stored.Reports = nil
	return stored
}

func forEachRelease(t *testing.T, test func(t *testing.T, release string)) {
	releases, err := os.ReadDir("testdata")
	if site.Must(t, err); len(releases) == 0 {
		t.Fatal("testdata holds no release")
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { test(t, release.Name()) })
	}
}

func goOn(t *testing.T, s *site.Site, stored recording) {
	for _, report := range stored.Reports {
		var got any
		s.Run(report.Command...).Want(0).Decode(&got)
		for _, lost := range missing("", report.Output, got) {
			t.Errorf("skein %s: %s", strings.Join(report.Command, " "), lost)
		}
	}
	wantPrompts := func(want ...string) {
		t.Helper()
		if got := s.Model.Prompts(); !slices.Equal(got, want) {
			t.Errorf("the model was asked %q, want %q", got, want)
		}
		s.Model.Forget()
	}

	s.Run("resume", stored.Runs["finished"], "--json").Want(0).WantResult(`["a note", {"count": 3}, "ok\n"]`)
	wantPrompts()

	s.Run("answer", stored.Runs["paused"], "yes").Want(0)
	s.Run("resume", stored.Runs["paused"], "--json").Want(0).WantResult(`["draft", "yes", "publish"]`)
	wantPrompts("publish")

	// The agent that was cut off goes on after its first turn.
	s.Run("resume", stored.Runs["killed"], "--json").Want(0).WantResult(`["first", "second done"]`)
	wantPrompts("second")

	s.Run("chat", "--resume", stored.Session, "-p", "and now?").Want(0)
	if history := s.Model.Wait("and now?", 1).Messages; len(history) != 5 {
		t.Errorf("the session went on with %d messages, want the four stored ones and the prompt", len(history))
	}

	for _, id := range stored.Runs {
		s.Run("rm", id).Want(0)
	}
}

// missing lists what a later release's report lacks of an earlier one's. The later one may have more keys.
func missing(path string, earlier, later any) (lost []string) {
	switch earlier := earlier.(type) {
	case map[string]any:
		if later, ok := later.(map[string]any); ok {
			for key, value := range earlier {
				lost = append(lost, missing(path+"."+key, value, later[key])...)
			}
			return lost
		}
	case []any:
		if later, ok := later.([]any); ok && len(later) == len(earlier) {
			for i, value := range earlier {
				lost = append(lost, missing(fmt.Sprintf("%s[%d]", path, i), value, later[i])...)
			}
			return lost
		}
	}
	if !reflect.DeepEqual(earlier, later) {
		lost = append(lost, fmt.Sprintf("%s is %v, and was %v", path, later, earlier))
	}
	return lost
}

func readRecording(t *testing.T, s *site.Site, release, database string) (stored recording, rows string) {
	read := func(extension string) string {
		text, err := os.ReadFile(filepath.Join("testdata", release, database+extension))
		site.Must(t, err)
		return movePaths(string(text), placeholder, s.Project)
	}
	site.Must(t, json.Unmarshal([]byte(read(".json")), &stored))
	return stored, read(".sql")
}
