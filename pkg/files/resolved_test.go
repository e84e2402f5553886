package files_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
)

func project(t *testing.T) string {
	t.Helper()
	dir := fspath.Real(t.TempDir())
	err := errors.Join(
		os.Mkdir(dir+"/docs", 0o755), os.WriteFile(dir+"/docs/a.md", []byte("text"), 0o644),
		os.Symlink("docs", dir+"/linked"), os.Symlink("a.md", dir+"/docs/b.md"),
	)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestReadResolvedFollowsNoLink(t *testing.T) {
	dir := project(t)
	for name, want := range map[string]error{
		"/docs/a.md": nil, "/docs/b.md": files.ErrLink, "/linked/a.md": files.ErrLink,
		"/docs": files.ErrNotRegular, "/none/a.md": fs.ErrNotExist,
	} {
		data, err := files.ReadResolved(dir+name, files.MaxSize)
		if !errors.Is(err, want) || (string(data) == "text") != (want == nil) {
			t.Errorf("%s gave %q and %v, want %v", name, data, err, want)
		}
	}
}

func TestCheckOpenedNoticesALinkThatWasSwappedBack(t *testing.T) {
	dir := project(t)
	folder, err := os.Open(dir + "/linked")
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if err := errors.Join(os.Remove(dir+"/linked"), os.Mkdir(dir+"/linked", 0o755)); err != nil {
		t.Fatal(err)
	}
	if err := files.CheckOpened(folder, dir+"/linked"); !errors.Is(err, files.ErrLink) {
		t.Errorf("another folder gave %v", err)
	}
	if err := files.CheckOpened(folder, dir+"/docs"); err != nil {
		t.Errorf("the same folder gave %v", err)
	}
}
