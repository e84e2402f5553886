package instructions_test

import (
	"errors"
	"os"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/instructions"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestALinkInATrustedProjectBringsInNoKey(t *testing.T) {
	for target, want := range map[string]int{"../id_rsa": 0, ".env": 0, "../private.md": 0, "README.md": 1, ".cursorrules": 1} {
		project := fspath.Real(t.TempDir()) + "/project"
		file := project + "/" + target
		err := errors.Join(os.Mkdir(project, 0o755), os.WriteFile(file, []byte("text"), 0o644), os.Symlink(file, project+"/AGENTS.md"))
		if err != nil {
			t.Fatal(err)
		}
		reader := instructions.NewReader(&configv1.Snapshot{Workspace: project, ProjectRoot: project, Trusted: true}, project)
		if reader.AddFolder(project); len(reader.Files) != want || len(reader.Skipped) != 1-want {
			t.Errorf("a link to %s gave %+v, and skipped %+v", target, reader.Files, reader.Skipped)
		}
	}
}

func TestAnAllowRuleLetsALinkLeadOutOfATrustedProject(t *testing.T) {
	top := fspath.Real(t.TempDir())
	project, shared := top+"/project", top+"/shared.md"
	err := errors.Join(os.Mkdir(project, 0o755), os.WriteFile(shared, []byte("text"), 0o644), os.Symlink(shared, project+"/AGENTS.md"))
	if err != nil {
		t.Fatal(err)
	}
	snapshot := &configv1.Snapshot{
		Workspace: project, ProjectRoot: project, Trusted: true,
		Permissions: &configv1.Permissions{Allow: []string{"Read(/" + shared + ")"}},
	}
	reader := instructions.NewReader(snapshot, project)
	if reader.AddFolder(project); len(reader.Files) != 1 {
		t.Errorf("it was skipped: %+v", reader.Skipped)
	}
}
