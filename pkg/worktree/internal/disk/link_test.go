package disk_test

import (
	"errors"
	"os"
	"testing"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

func TestCopyDoesNotFollowAFolderThatBecameALink(t *testing.T) {
	dir := fspath.Real(t.TempDir())
	err := errors.Join(os.Mkdir(dir+"/private", 0o700), os.WriteFile(dir+"/private/key", nil, 0o600), os.Symlink("private", dir+"/docs"))
	if err != nil {
		t.Fatal(err)
	}
	if err := disk.Copy(dir+"/docs/key", dir+"/copy"); !errors.Is(err, files.ErrLink) || fspath.Exists(dir+"/copy") {
		t.Errorf("got %v, want a refusal and no copy", err)
	}
}
