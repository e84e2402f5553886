package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The hunk that Skein writes for a file that git does not track is one from which git makes that file.
func FuzzPatchOfANewFile(f *testing.F) {
	f.Add("a\r\n\ndiff --git a/x b/x\n\\ no newline")
	f.Fuzz(func(t *testing.T, content string) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "written"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		hunk, _ := wholeFile(filepath.Join(dir, "written"), "+", "@@ -0,0 +1,%d @@\n")
		if hunk == "" {
			return // empty or binary
		}
		patch := "diff --git a/applied b/applied\nnew file mode 100644\n--- /dev/null\n+++ b/applied\n" + hunk
		if got := patchLength(patch + patch); got != len(patch) {
			t.Fatalf("the first patch ends at %d, want %d", got, len(patch))
		}
		apply := exec.CommandContext(t.Context(), "git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn")
		apply.Dir, apply.Stdin = dir, strings.NewReader(patch)
		out, err := apply.CombinedOutput()
		if got, _ := os.ReadFile(filepath.Join(dir, "applied")); err != nil || string(got) != content {
			t.Fatalf("git made %q: %v, %s", got, err, out)
		}
	})
}
