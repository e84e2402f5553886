package index

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skein/skein/pkg/rules"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

func byName(path string) rules.FileAccess {
	switch {
	case filepath.Base(path) == "hidden":
		return rules.Hidden
	case strings.Contains(path, "/.git"):
		return rules.ReadOnly
	}
	return rules.Writable
}

func TestAnIndexThatFollowsChangesEqualsAFreshOne(t *testing.T) {
	path := rapid.Custom(func(t *rapid.T) string {
		return filepath.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a", "b", "hidden", ".git"}), 1, 3).Draw(t, "names")...)
	})
	rapid.Check(t, func(r *rapid.T) {
		root := t.TempDir()
		following := New(root, byName)
		defer following.Close()
		if rapid.Bool().Draw(r, "watched") {
			following.startWatching()
		}
		at := func(r *rapid.T) string { return filepath.Join(root, path.Draw(r, "path")) }
		// Many of these fail, as when a file is in the way, which changes nothing.
		r.Repeat(map[string]func(*rapid.T){
			"mkdir":  func(r *rapid.T) { _ = os.MkdirAll(at(r), 0o777) },
			"write":  func(r *rapid.T) { _ = os.WriteFile(at(r), nil, 0o666) },
			"remove": func(r *rapid.T) { _ = os.RemoveAll(at(r)) },
			"rename": func(r *rapid.T) { _ = os.Rename(at(r), at(r)) },
			"compare": func(r *rapid.T) {
				got, err := following.List()
				want, _ := New(root, byName).List()
				if err != nil || !slices.Equal(got.Restricted, want.Restricted) || !slices.Equal(got.Repositories, want.Repositories) {
					r.Fatalf("the index has %v (%v), and the tree %v", got, err, want)
				}
			},
		})
	})
}
