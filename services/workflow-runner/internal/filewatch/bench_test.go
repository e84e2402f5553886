package filewatch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skein/skein/pkg/dirwatch"
	"github.com/skein/skein/pkg/fspath"
)

// BenchmarkBeforeCommand is the time that a command waits for the look at the files, beside a node_modules of some size.
func BenchmarkBeforeCommand(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	for _, files := range []int{10_000, 100_000} {
		root := fspath.Real(b.TempDir())
		must(exec.CommandContext(b.Context(), "git", "init", "-q", root).Run())
		must(os.WriteFile(filepath.Join(root, ".gitignore"), []byte("node_modules/\n"), 0o600))
		for i := range files {
			path := filepath.Join(root, fmt.Sprintf("node_modules/p%d/d%d/%d.js", i/100, i/10, i))
			must(os.MkdirAll(filepath.Dir(path), 0o700))
			must(os.WriteFile(path, nil, 0o600))
		}
		for _, way := range []string{"notices", "polling"} {
			b.Run(fmt.Sprint(files, "/", way), func(b *testing.B) {
				w := New(NewProject(root, b.TempDir()), nil, &foldedJournal{})
				defer w.Release()
				if way == "polling" {
					w.newKernelWatcher = func(string, dirwatch.Scope) *dirwatch.Watcher { return nil }
				}
				command := func() {
					write := w.NewWrite(Intent{Record: 1})
					must(write.Begin(b.Context()))
					write.End(b.Context())
				}
				for command(); b.Loop(); {
					command()
				}
			})
		}
	}
}
