// Package loaded finds the code in a project that a command from the settings, such as a hook, would run.
//
// It reads the command, the scripts that it names, and what those load by name in bash, JavaScript and Python.
// A file counts even if it does not exist yet, wherever making it would get it loaded. What a program finds
// in another way, as make and a test runner do, cannot be told from text and is not found.
package loaded

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// maxScriptBytes is how much of a script is read.
const maxScriptBytes = 1 << 20

// Code is a set of paths in one project. Once nothing more is added, it is safe for concurrent use.
type Code struct {
	project string
	// programFolders are the project's folders on PATH.
	programFolders []string
	// The keys of these are in lower case. paths are files, or folders with all that is in them.
	paths map[string]bool
	// modules are Python's, each as a path without an extension. pythonFolders are where it looks before its own library.
	modules, pythonFolders map[string]bool
	// above holds the folders that lead to any of those.
	above map[string]bool
	// visited holds what has been read or looked up already.
	visited map[[2]string]bool
}

// Start is where and how a command starts.
type Start struct {
	Dir string
	// Project is the guess at what a substitution such as $(git rev-parse --show-toplevel) prints.
	Project string
	Env     []string
}

// New makes an empty set.
func New(project string, programFolders []string) *Code {
	return &Code{
		project: project, programFolders: programFolders, visited: map[[2]string]bool{},
		paths: map[string]bool{}, modules: map[string]bool{}, pythonFolders: map[string]bool{}, above: map[string]bool{},
	}
}

// Empty is true for nil too.
func (c *Code) Empty() bool { return c == nil || len(c.above) == 0 }

// Key is the same for equal sets.
func (c *Code) Key() string {
	if c.Empty() {
		return ""
	}
	return fmt.Sprint(slices.Sorted(maps.Keys(c.paths)), slices.Sorted(maps.Keys(c.modules)), slices.Sorted(maps.Keys(c.pythonFolders)))
}

// Holds reports whether changing the file could change what runs. It touches no file.
func (c *Code) Holds(path string) bool {
	path = strings.ToLower(path)
	for at := path; len(at) > 1; at = at[:max(0, strings.LastIndexByte(at, '/'))] {
		if c.paths[at] {
			return true
		}
	}
	module, ok := moduleOf(path)
	return ok && c.holdsModule(module)
}

// LeadsTo reports whether something that Holds is true for could lie below a folder.
func (c *Code) LeadsTo(folder string) bool {
	folder = strings.ToLower(folder)
	isCacheOfModules := filepath.Base(folder) == compiledFolder && c.above[filepath.Dir(folder)]
	return c.above[folder] || c.holdsModule(folder) || isCacheOfModules
}

// add puts a path into one of the sets, both as it is named and where its symbolic links lead.
func (c *Code) add(set map[string]bool, path string) {
	for _, each := range []string{filepath.Clean(path), fspath.Real(path)} {
		if !fspath.Inside(c.project, each) {
			continue
		}
		set[strings.ToLower(each)] = true
		for dir := each; dir != c.project; {
			dir = filepath.Dir(dir)
			c.above[strings.ToLower(dir)] = true
		}
	}
}

// addPath leaves out the project itself, which a word such as "." names.
func (c *Code) addPath(path string) {
	if fspath.Real(path) != c.project {
		c.add(c.paths, path)
	}
}

// firstVisit is true once for each pair.
func (c *Code) firstVisit(what, from string) bool {
	seen := c.visited[[2]string{what, from}]
	c.visited[[2]string{what, from}] = true
	return !seen
}

// addScript adds a file and what it loads. One outside the project can load a file within it.
// interpreter is "" for a program that is started by itself.
func (c *Code) addScript(start Start, path, interpreter string) {
	if isFolder(path) {
		return
	}
	c.addPath(path)
	real := fspath.Real(path)
	if !c.firstVisit(real, start.Dir) {
		return
	}
	c.addEnvironmentOf(path)
	text := readText(real)
	if interpreter == "" {
		interpreter = interpreterOf(real, text)
	}
	if shebang, ok := strings.CutPrefix(text, "#!"); ok {
		line, _, _ := strings.Cut(shebang, "\n")
		for word := range strings.FieldsSeq(line) {
			c.addProgram(start, word)
		}
	}
	c.addText(start, filepath.Dir(real), text, interpreter)
}

// addText adds what a script's text loads. dir is the script's folder.
func (c *Code) addText(start Start, dir, text, interpreter string) {
	switch interpreter {
	case bash:
		c.addShell(start, dir, text)
	case node:
		c.addJavaScript(start, dir, text)
	case python:
		c.addPython(dir, dir, text)
	}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readText gives "" for anything but a text file.
func readText(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxScriptBytes))
	if slices.Contains(data, 0) {
		return ""
	}
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}
