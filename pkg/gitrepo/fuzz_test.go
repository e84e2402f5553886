package gitrepo_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
)

// A file's name comes out of git's output as it is, whether the file is untracked, staged or committed.
func FuzzFileNames(f *testing.F) {
	f.Add("1 .M\n# \"é\"\t-> b ")
	f.Fuzz(func(t *testing.T, name string) {
		name = "x" + name
		if strings.Contains(name, "/") || strings.HasSuffix(name, ".log") {
			return
		}
		dir := initRepository(t)
		before, _ := scan(t, dir, nil, time.Time{})
		if os.WriteFile(filepath.Join(dir, name), []byte("new\n"), 0o600) != nil {
			return // no file can have that name
		}
		for _, step := range []string{"true", "git add .", "git commit -qm second"} {
			sh(t, dir, step)
			if _, changed := scan(t, dir, before, time.Time{}); !slices.Equal(changed, []string{name}) {
				t.Fatalf("after %q, changed = %q", step, changed)
			}
		}
	})
}

func FuzzAFingerprintIsRebuiltFromItsChanges(f *testing.F) {
	f.Add("a|b c|\n", "b c|z|@d")
	f.Fuzz(func(t *testing.T, earlierPaths, laterPaths string) {
		fingerprint := func(paths string) gitrepo.Fingerprint {
			all := gitrepo.Fingerprint{}
			for i, path := range strings.FieldsFunc(paths, func(r rune) bool { return r == '|' || r == 0 }) {
				all[path] = strconv.Itoa(i%2) + ",stamp"
			}
			return all
		}
		got, want := fingerprint(earlierPaths), fingerprint(laterPaths)
		if err := got.Apply(want.Encode(got)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
