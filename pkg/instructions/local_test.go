package instructions_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skein/skein/pkg/instructions"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestAFilesInstructionsInTheCheckoutAndInAWorktree(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, root := range []string{"/project", "/copy"} {
		for name, text := range map[string]string{
			"/a/CLAUDE.md": "A @../.env", "/a/AGENTS.md": "Known.", "/a/b/QWEN.md": "B", "/a/keys/CLAUDE.md": "Denied.", "/.env": "KEY=",
			"/a/.claude/rules/sql.md": "---\npaths: b/*.sql\n---\nSQL",
		} {
			path := base + root + name
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
	}
	local := instructions.NewLocal(&configv1.Snapshot{
		Workspace: base + "/project", ProjectRoot: base + "/project",
		Permissions:        &configv1.Permissions{Deny: []string{"Read(a/keys/*.md)"}},
		InstructionDigests: []string{instructions.File{Text: "Known."}.Digest()},
		PathInstructions: []*configv1.PathInstructions{
			{Label: "go.md", Text: "Go", Patterns: []string{"*.go", "!gen/"}, Directory: base + "/project"},
		},
	})
	for file, want := range map[string][]string{
		"main.go": {"go.md"}, "gen/x.go": nil, "../elsewhere/x.go": nil, "a/x.sql": {"a/CLAUDE.md"}, "a/keys/x": {"a/CLAUDE.md"},
		"a/b/x.sql": {"a/CLAUDE.md", "a/.claude/rules/sql.md", "a/b/QWEN.md"},
	} {
		for _, root := range []string{base + "/project", base + "/copy"} {
			found, _ := local.For(root, filepath.Join(root, file))
			if got := instructions.Labels(instructions.Join(found)); !slices.Equal(got, want) {
				t.Errorf("%s in %s: got %q, want %q", file, root, got, want)
			}
		}
	}
}
