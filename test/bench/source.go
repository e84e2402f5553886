package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// lastLine ends each file that agents read, so that a request shows whether a tool gave the file.
const lastLine = "// the end of the file"

// sourceText is Go's package net/http. Made-up lines would compress far better than real source, and need no escapes in JSON.
var sourceText = sync.OnceValues(func() (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("find Go's source: %w", err)
	}
	paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", "net", "http", "*.go"))
	if len(paths) == 0 {
		return "", errors.New("this Go has no source of net/http")
	}
	var all strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		all.Write(text)
	}
	return all.String(), nil
})

// writeSource writes about size bytes of source to a file. Each n gives another text.
func (r *rig) writeSource(name string, n, size int) error {
	all, err := sourceText()
	if err != nil {
		return err
	}
	text := all[n*size%(len(all)-size):][:size]
	wholeLines := text[strings.IndexByte(text, '\n')+1 : strings.LastIndexByte(text, '\n')+1]
	return r.write(name, fmt.Sprintf("// file %d\n%s%s\n", n, wholeLines, lastLine))
}
