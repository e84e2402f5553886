package filewatch

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/rules"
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
		if action.GetTool() == rules.ToolRead && len(named) > 0 && IsFolder(named[0]) {
			return []string{named[0], named[0] + gitrepo.Listed}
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
	if len(folders) == 0 {
		folders = []string{directoryOf(action)}
	}
	if searchesIgnored().MatchString(action.GetCommand()) {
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
	if listsFolders().MatchString(action.GetCommand()) {
		for _, folder := range folders {
			paths = append(paths, folder+gitrepo.Listed)
		}
	}
	return paths
}

var listsFolders = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[\s|&;(])(ls|find|tree|du)($|[\s|&;)])`) })

// FindsFiles reports an action that may come upon files which it does not name.
func FindsFiles(action *agentv1.Action) bool {
	return action.GetKind() == agentv1.ActionKind_ACTION_KIND_COMMAND || isSearch(action) ||
		action.GetTool() == rules.ToolRead && slices.ContainsFunc(action.GetPaths(), IsFolder)
}

func isSearch(action *agentv1.Action) bool {
	return action.GetTool() == rules.ToolGrep || action.GetTool() == rules.ToolGlob
}

// GitPartsRead names the parts of the project's repositories that an action reads, given its command's inputs.
func GitPartsRead(action *agentv1.Action, inputs cmdline.Inputs, workspace string) (names []string) {
	reads := inputs.Git
	if isSearch(action) || slices.Contains(inputs.Environment, "rg") {
		reads = append(slices.Clip(reads), cmdline.GitRead{Part: gitrepo.IgnoreRules})
	}
	for _, read := range reads[:min(len(reads), maxWords)] {
		folder := fspath.Abs(directoryOf(action), read.Folder)
		top := gitrepo.Top(folder)
		if namesFile := read.Word != "" && fspath.Exists(fspath.Abs(folder, read.Word)); top == "" || namesFile {
			continue
		}
		if top == gitrepo.Top(workspace) {
			top = workspace
		}
		if name := read.Part.In(Name(workspace, top)); utf8.ValidString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
