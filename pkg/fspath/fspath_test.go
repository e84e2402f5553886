package fspath_test

import (
	"os"
	"testing"

	"github.com/skein/skein/pkg/fspath"
)

func TestReal(t *testing.T) {
	dir := fspath.Real(t.TempDir())
	if err := os.MkdirAll(dir+"/a/b", 0o777); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"deep": "a/b", "dangling": dir + "/a/new", "loop": "loop"} {
		if err := os.Symlink(target, dir+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{"/deep/x/y": "/a/b/x/y", "/deep/../c": "/a/c", "/dangling": "/a/new", "/loop/x": "/loop/x", "//a/./": "/a"} {
		if got := fspath.Real(dir + path); got != dir+want {
			t.Errorf("Real(%s) = %s, want %s", path, got, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, c := range [][3]string{{"/a", "/a/b", "b"}, {"/a", "/a", "."}, {"/", "/a", "a"}, {"/a", "/ab", ""}, {"/a/b", "/a", ""}, {"", "/a", ""}} {
		if got, ok := fspath.Within(c[0], c[1]); got != c[2] || ok != (c[2] != "") {
			t.Errorf("Within(%q, %q) = %q, %v", c[0], c[1], got, ok)
		}
	}
}
