//go:build full

package store_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

// The disk is a tmpfs of 12 MB, which lasts as long as one shell in bwrap.
func TestRemovingRunsWorksOnAFullDisk(t *testing.T) {
	s := site.Parallel(t)
	binary, err := site.Binary()
	site.Must(t, err)
	site.Must(t, os.Mkdir(s.State, 0o700))
	s.Save("main", noisy)
	s.Setenv("SKEIN", binary)
	const story = `set -e
		run() { "$SKEIN" run main --approval-mode yolo --quiet --args "$1"; }
		run 1; run 2; run 3; run 4
		cat /dev/zero > "$SKEIN_HOME/filler" || true
		if run 5; then exit 9; fi
		cat /dev/zero >> "$SKEIN_HOME/filler" || true
		"$SKEIN" rm $("$SKEIN" runs | grep -o 'wf_[0-9a-f]*' | tail -n 3)
		if grep -rl private-1 "$SKEIN_HOME"; then exit 8; fi
		run 6`
	shell := exec.Command("bwrap", "--dev-bind", "/", "/", "--size", "12000000", "--tmpfs", s.State, "sh", "-c", story)
	shell.Dir, shell.Env = s.Project, s.Env
	s.Launch(shell).Wait().Want(0, "Removed 3 runs", "disk is full")
}
