// Package cmdline says what the result of a shell command may depend on, from its text alone.
package cmdline

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Inputs are what a command takes in.
type Inputs struct {
	// Environment has the programs that it names, other than the shell's basic utilities, and "$NAME" for each variable.
	Environment []string
	// Files are the relative paths that it reads, if AnyFile is not set.
	Files []string
	// AnyFile says that it may open files which it does not name, as `npm test` and `cat *.go` do.
	AnyFile bool
	// Git has what it reads of repositories, besides their files.
	Git []GitRead
}

var (
	// readNoFile are the utilities whose work depends on no file's content, and readTheirArguments open only what they are given.
	readNoFile         = strings.Fields(": cd chmod date echo exit false mkdir printf pwd rm rmdir set sleep touch true")
	readTheirArguments = strings.Fields("[ cat cp cut head ln mv sed sort tail tee test tr uniq wc")
	// wrappers run the program that follows their own options, and shells run the text that follows -c.
	wrappers = strings.Fields("command env exec nice nohup sudo time timeout which xargs")
	shells   = strings.Fields("bash dash sh zsh")
	// shellsOwn are variables that the shell sets anew, whatever it is given.
	shellsOwn = strings.Fields("_ OLDPWD PWD RANDOM SHLVL")
)

// maxNesting bounds shells within shells.
const maxNesting = 3

// InputsOf analyses a command line. One that cannot be parsed may read anything.
func InputsOf(line string) Inputs {
	var a analysis
	a.line(line)
	slices.Sort(a.Environment)
	a.Environment = slices.Compact(a.Environment)
	a.AnyFile = a.AnyFile || a.changesFolder && len(a.Files) > 0
	return a.Inputs
}

// WordsRead gives the words of a command line that may name a file which it reads. It leaves out where its output plainly goes.
func WordsRead(line string) []string {
	var a analysis
	a.line(line)
	return a.wordsRead
}

// Quote spells a program and its arguments as a command line.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
	}
	return strings.Join(words, " ")
}

type analysis struct {
	Inputs
	wordsRead     []string
	changesFolder bool
	// folder is where the cd commands so far lead, as far as their text shows.
	folder  string
	nesting int
}

func (a *analysis) line(line string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		a.AnyFile = true
		return
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			a.call(node.Args)
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn || node.Op == syntax.RdrInOut {
				a.reads(node.Word)
				a.mayRead(node.Word)
			}
		case *syntax.ParamExp:
			if node.Param != nil && syntax.ValidName(node.Param.Value) && !slices.Contains(shellsOwn, node.Param.Value) {
				a.Environment = append(a.Environment, "$"+node.Param.Value)
			}
		case *syntax.ForClause, *syntax.TestClause:
			a.AnyFile = true
		}
	}
}

func (a *analysis) call(words []*syntax.Word) {
	if len(words) == 0 {
		return
	}
	program, isLiteral := literal(words[0])
	arguments := words[1:]
	switch {
	case !isLiteral:
		a.AnyFile = true
	case slices.Contains(readNoFile, program):
		if program == "cd" && len(arguments) > 0 {
			a.folder = followed(a.folder, arguments[len(arguments)-1])
		}
		a.changesFolder = a.changesFolder || program == "cd"
		a.AnyFile = a.AnyFile || slices.ContainsFunc(arguments, isPattern)
	case slices.Contains(readTheirArguments, program):
		for _, argument := range arguments {
			a.reads(argument)
		}
		a.mayRead(sources(program, arguments)...)
	case slices.Contains(wrappers, program):
		a.AnyFile = true
		if i := slices.IndexFunc(arguments, mayBeProgram); i >= 0 {
			a.call(arguments[i:])
		}
	default:
		a.AnyFile, a.Environment = true, append(a.Environment, program)
		a.mayRead(words...)
		if slices.Contains(shells, path.Base(program)) {
			a.shell(arguments)
		} else if path.Base(program) == "git" {
			a.git(arguments)
		}
	}
}

func (a *analysis) shell(arguments []*syntax.Word) {
	for i := 1; i < len(arguments) && a.nesting < maxNesting; i++ {
		option, _ := literal(arguments[i-1])
		if script, isLiteral := literal(arguments[i]); isLiteral && strings.HasPrefix(option, "-") && strings.HasSuffix(option, "c") {
			a.nesting++
			a.line(script)
			a.nesting--
		}
	}
}

func (a *analysis) reads(word *syntax.Word) {
	name, isLiteral := literal(word)
	switch {
	case !isLiteral, isPattern(word), path.IsAbs(name), strings.HasPrefix(name, "~"):
		a.AnyFile = true
	case name != "" && !strings.HasPrefix(name, "-"):
		a.Files = append(a.Files, path.Clean(name))
	}
}

// mayRead takes an option such as --config=path for its value.
func (a *analysis) mayRead(words ...*syntax.Word) {
	for _, word := range words {
		text, _ := literal(word)
		if strings.HasPrefix(text, "-") {
			_, text, _ = strings.Cut(text, "=")
		}
		if text != "" {
			a.wordsRead = append(a.wordsRead, text)
		}
	}
}

// sources leaves out the arguments that a utility only writes to.
func sources(utility string, arguments []*syntax.Word) []*syntax.Word {
	switch utility {
	case "tee":
		return nil
	case "cp", "ln", "mv":
		return arguments[:max(len(arguments)-1, 0)]
	}
	return arguments
}

// mayBeProgram passes over a wrapper's options, assignments and durations.
func mayBeProgram(word *syntax.Word) bool {
	text, _ := literal(word)
	return text != "" && !strings.ContainsAny(text[:1], "-0123456789") && !strings.Contains(text, "=")
}

func isPattern(word *syntax.Word) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		bare, ok := part.(*syntax.Lit)
		return ok && strings.ContainsAny(bare.Value, `*?[{\`)
	})
}

// literal gives a word without its quotes, unless the shell would expand a part of it.
func literal(word *syntax.Word) (text string, ok bool) {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += part.Value
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			quoted, ok := literal(&syntax.Word{Parts: part.Parts})
			if !ok {
				return "", false
			}
			text += quoted
		default:
			return "", false
		}
	}
	return text, true
}
