package site

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gofrs/flock"
)

// Repo is the path of a file in this repository.
func Repo(elements ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(here), "..", "..", ".."}, elements...)...)
}

// Binary is $SKEIN_BIN, or else the binary built from this checkout. The go command's
// test cache does not see that build's inputs, so run these tests with -count=1.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SKEIN_BIN"); path != "" {
		return filepath.Abs(path)
	}
	path := Repo(".cache", "test", "skein")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Packages are tested side by side. The first links the binary, and the rest find it up to date.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/skein")
	build.Dir = Repo()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build skein: %w\n%s", err, output)
	}
	return path, nil
})
