// Package shell serves the web shell's files.
package shell

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

const (
	page = "index.html"
	// hashed is the folder of files whose names change with their content.
	hashed = "assets/"

	unbuilt = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Skein</title>
<h1>This binary has no web shell</h1>
<p>It was built without <code>make</code>. Run <code>make build</code> and start the server again. The API works without it.</p>
`
)

// Files are read once, when first asked for.
type Files map[string]func() (*file, error)

type file struct {
	contentType, hash string
	content           []byte
}

// New lists a build of the web shell. Without a page in it, there is one that says so.
func New(build fs.FS) Files {
	files := Files{page: func() (*file, error) {
		return &file{contentType: contentType(page), hash: "unbuilt", content: []byte(unbuilt)}, nil
	}}
	// The only error is that of a build that was never made.
	_ = fs.WalkDir(build, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = sync.OnceValues(func() (*file, error) { return load(build, name) })
		}
		return err
	})
	return files
}

func load(build fs.FS, name string) (*file, error) {
	content, err := fs.ReadFile(build, name)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(content)
	return &file{contentType: contentType(name), hash: fmt.Sprintf("%x", sum[:12]), content: content}, nil
}

func contentType(name string) string {
	// Go's own table lacks these, and a small container has no other.
	missing := map[string]string{".webmanifest": "application/manifest+json", ".woff2": "font/woff2"}
	return cmp.Or(missing[path.Ext(name)], mime.TypeByExtension(path.Ext(name)), "application/octet-stream")
}

// Serve answers a request for a file or a page, and reports whether it was one.
// The shell routes its own pages, so any address that a browser opens is one.
func (files Files) Serve(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	name := strings.TrimPrefix(r.URL.Path, "/")
	switch {
	case files[name] != nil:
	case strings.HasPrefix(name, hashed):
		http.NotFound(w, r)
		return true
	case name == "", path.Dir(name) == "session", strings.Contains(r.Header.Get("Accept"), "text/html"):
		name = page
	default:
		return false
	}
	f, err := files[name]()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return true
	}
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("ETag", `W/"`+f.hash+`"`) // weak, because it stands for the gzipped file too
	header.Set("Cache-Control", "no-cache")
	if strings.HasPrefix(name, hashed) {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(f.content))
	return true
}
