package untracked

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// By-products are what a compiler or a test runner makes again from the source, so deleting them loses nothing.
var (
	byProductExtensions = []string{".pyc", ".o", ".a", ".class", ".rlib", ".rmeta", ".tsbuildinfo"}
	byProductNames      = []string{"CACHEDIR.TAG", ".DS_Store", ".eslintcache", ".coverage", ".gitignore", ".package-lock.json"}
	// A path that contains one of these is in a tool's private database.
	byProductPlaces = []string{
		".pytest_cache/README.md", ".pytest_cache/v/", ".mypy_cache/3.", ".ruff_cache/0.", ".next/cache/", "node_modules/.vite/",
		"/debug/incremental/", "/.fingerprint/",
	}
	// ELF and 64-bit Mach-O.
	programHeaders = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}
)

// Leftovers gives the files that commands wrote in caches and among packages, which Run passes over. Nothing tells a
// report or a patch from an install there, so they are all files but by-products and those that the checkout has too.
func (s *Scan) Leftovers(ctx context.Context, checkout string) ([]string, error) {
	leftovers := map[string]bool{}
	consider := func(path string) error {
		_, isChange := s.found[path]
		_, wasCopied := s.Inventory.Copies[path]
		if !isChange && !wasCopied && s.holdsOwnContent(checkout, path) && !isByProduct(s.Top, path) {
			leftovers[path] = true
		}
		return nil
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.passedOver, s.Inventory.Packages)))) {
		if err := walkFiles(ctx, s.Top, path, nil, consider); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(leftovers)), nil
}

// holdsOwnContent is false for a link, an empty file, and a copy of the checkout's file.
func (s *Scan) holdsOwnContent(checkout, path string) bool {
	here, there := filepath.Join(s.Top, path), filepath.Join(checkout, path)
	info, err := os.Lstat(here)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	original, err := os.Lstat(there)
	switch {
	case err != nil || !original.Mode().IsRegular():
		return true
	case original.Size() == info.Size() && original.ModTime().Equal(info.ModTime()):
		return false
	case max(original.Size(), info.Size()) > maxCopiedBytes:
		return Digest(here) != Digest(there)
	}
	content, err := os.ReadFile(here)
	originalContent, _ := os.ReadFile(there)
	return err != nil || !bytes.Equal(content, originalContent) && !bytes.Equal(content, relocate(originalContent, checkout, s.Top))
}

func isByProduct(top, path string) bool {
	inToolsDatabase := slices.ContainsFunc(byProductPlaces, func(place string) bool { return strings.Contains(path, place) })
	if inToolsDatabase || slices.Contains(byProductExtensions, filepath.Ext(path)) || slices.Contains(byProductNames, filepath.Base(path)) {
		return true
	}
	file, err := os.Open(filepath.Join(top, path))
	if err != nil {
		return false
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, 4))
	return slices.Contains(programHeaders, string(header))
}
