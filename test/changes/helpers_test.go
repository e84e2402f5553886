// Package changes_test takes isolated agents' work into the checkout, through the binary.
package changes_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

type object = map[string]any

// newProject is a repository whose model takes a prompt "write PATH TEXT" as an order, and fails after it if TEXT is "half".
func newProject(t *testing.T) *site.Site {
	s := site.Parallel(t)
	s.Write("README", "hello\n")
	s.Write(".gitignore", ".qwen/\n")
	s.Commit()
	s.Model.OnFunc("write ", func(r *scripted.Request) scripted.Reply {
		words := strings.Fields(r.Prompt)
		switch {
		case r.Turn == 0:
			return scripted.Use("write_file", object{"file_path": words[1], "content": words[2] + "\n"})
		case words[2] == "half":
			return scripted.Fail(400)
		}
		return scripted.Say("done")
	})
	return s
}

// writers is a script whose isolated agents each follow one order, "PATH TEXT", and have TEXT as their label.
func writers(orders ...string) string {
	var calls []string
	for _, order := range orders {
		calls = append(calls, fmt.Sprintf("() => agent('write %s', { isolation: 'worktree', label: %q })", order, strings.Fields(order)[1]))
	}
	return "return parallel([" + strings.Join(calls, ", ") + "])"
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// states gives the state of each change, by label.
func states(s *site.Site, id string) map[string]string {
	var listed struct {
		Changes []struct{ Label, State string }
	}
	s.Run("diff", id, "--json", "--stat").Want(0).Decode(&listed)
	states := map[string]string{}
	for _, change := range listed.Changes {
		states[change.Label] = change.State
	}
	return states
}

func wantNothingLeft(t testing.TB, s *site.Site) {
	t.Helper()
	equal(t, "refs", s.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
	equal(t, "worktrees", strings.Count(s.Git("worktree", "list", "--porcelain"), "worktree "), 1)
	// A scratch folder may still be on its way out.
	folders, err := filepath.Glob(s.State + "/worktrees/[^.]*")
	site.Must(t, err)
	equal(t, "folders", folders, nil)
}
