package filewatch

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cmdline"
)

// maxWords bounds the work for a command that holds a long text.
const maxWords = 200

// PathsOf gives the paths that an action names. For a command, that is each of its words, taken as a path.
func PathsOf(action *agentv1.Action) []string {
	if action.GetKind() != agentv1.ActionKind_ACTION_KIND_COMMAND {
		return action.GetPaths()
	}
	isBreak := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'<>|&;()=`, r) }
	var paths []string
	for word := range strings.FieldsFuncSeq(action.GetCommand(), isBreak) {
		if !strings.HasPrefix(word, "-") {
			paths = append(paths, fspath.Abs(directoryOf(action), word))
		}
		if len(paths) == maxWords {
			break
		}
	}
	if strings.ContainsAny(action.GetCommand(), `"'~`) { // a word is then not always what it looks like
		paths = append(paths, pathsParsed(action)...)
	}
	return paths
}

// pathsParsed gives the paths that a command may read, as the shell would spell them.
func pathsParsed(action *agentv1.Action) (paths []string) {
	words := cmdline.WordsRead(action.GetCommand())
	for _, word := range words[:min(len(words), maxWords)] {
		if rest, ok := strings.CutPrefix(word, "~/"); ok {
			word = filepath.Join(os.Getenv("HOME"), rest)
		}
		paths = append(paths, fspath.Abs(directoryOf(action), word))
	}
	return paths
}

// FilesElsewhere gives the real paths of the files outside the project that a command names, and may read.
func FilesElsewhere(action *agentv1.Action, workspace string) (paths []string) {
	for _, path := range pathsParsed(action) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if path = fspath.Real(path); !fspath.Inside(workspace, path) && !gitrepo.IsSystemFile(path) && utf8.ValidString(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func directoryOf(action *agentv1.Action) string {
	return cmp.Or(action.GetDirectory(), action.GetRoot())
}

// IsFolder follows links.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// searchesIgnored matches the commands that go through folders with no regard for .gitignore, such as `grep -rn` and `find`.
var searchesIgnored = sync.OnceValue(func() *regexp.Regexp {
	const program, arguments = `(^|[\s|&;(])`, `\s([^|&;]*\s)?`
	return regexp.MustCompile(program + `((find|tree|du)(\s|$)` +
		`|([ef]?grep|diff)` + arguments + `(-[a-zA-Z]*[rR]|--recursive)` +
		`|ls` + arguments + `-[a-zA-Z]*R` +
		`|rg` + arguments + `(-u|--no-ignore))`)
})

// PathsRead is PathsOf for a read-only action. It adds what a command reads without naming it:
// the files that its patterns match or its links lead to, and the ignored files in the folders that it searches.
func PathsRead(action *agentv1.Action) []string {
	named := PathsOf(action)
	if action.GetKind() != agentv1.ActionKind_ACTION_KIND_COMMAND {
		searchedElsewhere := len(named) > 0 && !fspath.Inside(action.GetRoot(), named[0]) && IsFolder(named[0])
		if searchedElsewhere {
			return []string{fspath.Real(named[0]) + gitrepo.IgnoredBelow}
		}
		return named
	}
	var paths, folders []string
	for _, path := range named {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		} else if err != nil && fspath.Inside(action.GetRoot(), path) {
			matches, _ := filepath.Glob(path) // a word that is no pattern matches nothing
			paths = append(paths, matches...)
		}
	}
	if searchesIgnored().MatchString(action.GetCommand()) {
		if len(folders) == 0 {
			folders = []string{directoryOf(action)}
		}
		for _, folder := range folders {
			paths = append(paths, folder+gitrepo.IgnoredBelow)
		}
	}
	paths = append(paths, named...)
	for _, path := range paths {
		if target := fspath.Real(path); target != path {
			paths = append(paths, target)
		}
	}
	return paths
}
