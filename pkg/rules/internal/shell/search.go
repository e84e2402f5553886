package shell

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
)

// maxEntries bounds the walk of one tree.
const maxEntries = 500_000

// Tree is a folder whose files a command reaches without naming them.
type Tree struct {
	// Changes is set when the files are changed or removed, rather than read.
	Changes bool

	path   string
	follow bool
	// ripgrep leaves out hidden entries, but for those that a file type or an ignore file takes in.
	skipHidden bool
	types      []string
	// Globs on the names of files and folders.
	include, exclude, excludeDirs []string
}

func (s *Step) addTrees(kind Tree, paths []string) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			kind.path = fspath.Real(path)
			s.Trees = append(s.Trees, kind)
		}
	}
}

// Walk visits each file that the command may reach, until visit returns false. It may visit more
// than the command reaches, never fewer, and reports whether it could keep to that.
func (t Tree) Walk(visit func(path string, isLink bool) bool) (complete bool) {
	complete = true
	entries := 0
	_ = filepath.WalkDir(t.path, func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxEntries {
			complete = false
			return fs.SkipAll
		}
		isLink := err == nil && entry.Type()&fs.ModeSymlink != 0
		switch {
		case err != nil, path == t.path, isLink && !t.follow:
			return nil
		case entry.IsDir() && (t.hides(path) || matchesAny(t.excludeDirs, entry.Name())):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case isLink:
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				complete = false
			}
		case len(t.include) > 0 && !matchesAny(t.include, entry.Name()), matchesAny(t.exclude, entry.Name()),
			len(t.include) == 0 && t.hides(path):
			return nil
		}
		if !visit(path, isLink) {
			return fs.SkipAll
		}
		return nil
	})
	return complete
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// hides reports whether ripgrep is sure to leave the entry out for being hidden.
func (t Tree) hides(path string) bool {
	name := filepath.Base(path)
	if !t.skipHidden || name[0] != '.' || matchesAny(t.include, name) {
		return false
	}
	if len(t.types) > 0 && name != ".git" && (name != ".env" || slices.Contains(t.types, "sh") || slices.Contains(t.types, "all")) {
		return false
	}
	for dir := path; dir != "/"; {
		dir = filepath.Dir(dir)
		for _, list := range []string{".gitignore", ".ignore", ".rgignore", ".git/info/exclude"} {
			if takesIn(filepath.Join(dir, list), name) {
				return false
			}
		}
	}
	return true
}

// takesIn reports whether an ignore file has a ! line that could match the name.
func takesIn(list, name string) bool {
	if info, err := os.Stat(list); err != nil || !info.Mode().IsRegular() {
		return false
	}
	text, _ := os.ReadFile(list)
	for line := range strings.Lines(plaintext.Decode(text)) {
		if glob, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
			if matched, err := doublestar.Match(filepath.Base(glob), name); matched || err != nil {
				return true
			}
		}
	}
	return false
}

// simpleGlobs gives the globs if each is a plain pattern on a name, which every program reads alike.
func simpleGlobs(globs []string, unsure string) []string {
	if slices.ContainsFunc(globs, func(glob string) bool { return strings.ContainsAny(glob, `/\[`+unsure+Unknown) }) {
		return nil
	}
	return globs
}

// searched notes the files of a grep-like command, whose first operand is the pattern unless a flag gives one.
func searched(step *Step, dir string, line commandLine, recursive bool, tree Tree) {
	files := line.operands
	if len(files) > 0 && len(line.values("ef", "regexp file files")) == 0 && files[0] != Unknown {
		files = files[1:]
	}
	if len(files) == 0 && recursive {
		files = []string{"."}
	}
	step.Reads = append(step.Reads, from(dir, slices.Concat(files, line.values("f", "file"))...)...)
	if recursive {
		step.addTrees(tree, from(dir, files...))
	}
}

const searchFlags = "ignore-case invert-match word-regexp line-regexp count files-with-matches files-without-match only-matching quiet " +
	"line-number with-filename no-filename fixed-strings text null no-messages color byte-offset "

func readGrep(step *Step, dir string, args []string) bool {
	const valued = "regexp file max-count after-context before-context include exclude exclude-dir binary-files"
	line := syntaxOf(args, "efmABC "+valued)
	tree := Tree{follow: line.has("R", "dereference-recursive"), excludeDirs: simpleGlobs(line.values("", "exclude-dir"), "{")}
	// Of mixed globs the last that matches wins, and a file that none matches is searched unless the first is an --include.
	include, both := line.values("", "include"), line.values("", "include exclude")
	switch first := slices.IndexFunc(line.flags, func(f flag) bool { return OneOf(f.name, "include exclude") }); {
	case len(include) == 0:
		tree.exclude = simpleGlobs(both, "{")
	case line.flags[first].name == "include":
		tree.include = simpleGlobs(include, "{")
	}
	known := line.only("efmABCrREFGPivwxclLoqsbHhnaIZz0123456789",
		searchFlags+valued+" recursive dereference-recursive extended-regexp perl-regexp colour context")
	if !known {
		tree = Tree{follow: true}
	}
	searched(step, dir, line, line.has("rRd", "recursive dereference-recursive directories"), tree)
	// A --context without its value attached takes the next word on Linux, and does not on BSD.
	return known && !slices.Contains(args, "--context")
}

func readRipgrep(step *Step, dir string, args []string) bool {
	const valued = "regexp file glob type type-not max-count after-context before-context context max-columns max-depth max-filesize " +
		"replace sort sortr color threads"
	line := syntaxOf(args, "efgtTmABCMdrj "+valued)
	tree := Tree{
		follow:     line.has("L", "follow"),
		skipHidden: len(line.values("u.", "hidden unrestricted")) == 0,
		types:      line.values("t", "type"),
	}
	globs := line.values("g", "glob")
	wanted := slices.DeleteFunc(slices.Clone(globs), func(glob string) bool { return strings.HasPrefix(glob, "!") })
	for i, glob := range wanted {
		// Whatever folders a glob names, the file's own name must match its last part.
		if folders, name := filepath.Split(glob); name != "" && !strings.ContainsAny(folders, `{[\`+Unknown) {
			wanted[i] = name
		}
	}
	if tree.include = simpleGlobs(wanted, ""); len(wanted) > len(tree.include) {
		tree.skipHidden = false // a glob takes in the hidden files that it matches
	}
	if len(wanted) == 0 {
		for _, glob := range simpleGlobs(globs, "") {
			tree.exclude, tree.excludeDirs = append(tree.exclude, glob[1:]), append(tree.excludeDirs, glob[1:])
		}
	}
	known := line.only("efgtTmABCMdrjLu.FPSUsivwxcloqbHInNap0",
		searchFlags+valued+" follow hidden unrestricted no-ignore no-ignore-vcs files smart-case case-sensitive multiline "+
			"multiline-dotall pcre2 heading no-heading "+
			"no-line-number column vimgrep json stats trim count-matches pretty version")
	if !known {
		tree = Tree{follow: true}
	}
	namesOnly := len(line.values("", "files")) > 0
	searched(step, dir, line, !namesOnly || tree.follow, tree)
	return known
}

// Excluding adds flags to each grep and rg in a line, which leave out files with these names.
func Excluding(line string, names []string) string {
	file, err := syntax.NewParser().Parse(shallowReader{strings.NewReader(line)}, "")
	if err != nil {
		return line
	}
	var out strings.Builder
	copied := 0
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || !OneOf(call.Args[0].Lit(), "grep egrep fgrep rg") || int(call.Args[0].End().Offset()) < copied {
			continue
		}
		flag, end := "--exclude=", int(call.Args[0].End().Offset())
		if call.Args[0].Lit() == "rg" {
			flag = "--glob=!"
		}
		out.WriteString(line[copied:end])
		copied = end
		for _, name := range names {
			quoted, _ := syntax.Quote(flag+name, syntax.LangPOSIX) // a name that cannot be quoted is not left out
			out.WriteString(" " + quoted)
		}
	}
	return out.String() + line[copied:]
}
