package filewatch

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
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
