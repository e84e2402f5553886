// Package sandboxtest is for tests that need a working sandbox.
package sandboxtest

import (
	"os"
	"testing"

	"github.com/skein/skein/pkg/sandbox"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Require skips the test on a machine that has no sandbox. With SKEIN_TEST_SANDBOX=required, as in CI, it fails it.
func Require(t testing.TB) {
	t.Helper()
	launcher := sandbox.New(&configv1.Snapshot{Workspace: t.TempDir(), CommandEnv: os.Environ()})
	defer launcher.Close()
	if err := launcher.Check(); err != nil && os.Getenv("SKEIN_TEST_SANDBOX") == "required" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("the sandbox's tests are left out: ", err)
	}
}
