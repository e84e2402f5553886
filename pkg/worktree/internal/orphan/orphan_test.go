package orphan_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/orphan"
)

func TestAGitThatDoesNotEndIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "input")
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		endGit, err := disk.LockShared(t.Context(), file)
		if err != nil {
			t.Fatal(err)
		}
		if err := orphan.Await(t.Context(), file); err == nil || !strings.Contains(err.Error(), "still running, and has "+file) {
			t.Fatalf("while git runs: %v", err)
		}
		endGit()
		if err := orphan.Await(t.Context(), file); err != nil || fspath.Exists(file) {
			t.Fatalf("after git has ended: error %v, file left %t", err, fspath.Exists(file))
		}
	})
}
