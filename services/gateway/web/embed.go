// Package web embeds the built web shell.
package web

import (
	"embed"
	"io/fs"
)

// The build writes dist/site. dist itself is committed, holding only a
// .gitignore, so that this package compiles before the first build.
//
//go:embed all:dist
var dist embed.FS

// Assets returns the web shell: index.html, files with a content hash in their
// names under assets/, and the manifest and icons. Without a build before
// compiling, it holds no file.
func Assets() fs.FS {
	site, err := fs.Sub(dist, "dist/site")
	if err != nil {
		panic(err) // Sub fails only on a malformed name.
	}
	return site
}
