package loaded

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/shell"
)

// The languages whose scripts are read, and one for those that are not.
const (
	bash, node, python = "bash", "node", "python"
	otherLanguage      = "other"
)

// languageOf gives "" for a program that is no interpreter.
func languageOf(program string) string {
	switch name := strings.TrimRight(filepath.Base(program), "0123456789."); {
	case shell.OneOf(name, "sh bash dash zsh source"), program == ".":
		return bash
	case shell.OneOf(name, "node nodejs tsx ts-node bun deno"):
		return node
	case name == "python":
		return python
	case shell.OneOf(name, "ruby perl php"):
		return otherLanguage
	}
	return ""
}

// languageOfFile goes by the extension, and gives "" for a file that is no script.
func languageOfFile(path string) string {
	switch extension := filepath.Ext(path); {
	case shell.OneOf(extension, ".sh .bash .zsh"):
		return bash
	case shell.OneOf(extension, ".js .mjs .cjs .ts .mts .cts"):
		return node
	case extension == ".py":
		return python
	case shell.OneOf(extension, ".rb .pl .php .jar"):
		return otherLanguage
	}
	return ""
}

func interpreterOf(path, text string) string {
	if shebang, ok := strings.CutPrefix(text, "#!"); ok {
		line, _, _ := strings.Cut(shebang, "\n")
		for word := range strings.FieldsSeq(line) {
			if language := languageOf(word); language != "" {
				return language
			}
		}
	}
	return cmp.Or(languageOfFile(path), bash) // a shell runs a file with no #! line itself
}

// AddLine adds what a bash command line runs.
func (c *Code) AddLine(start Start, line string) { c.addShell(start, start.Dir, line) }

// addShell tries both usual meanings of a substitution: the project, and as in $(dirname "$0") the script's folder.
func (c *Code) addShell(start Start, dir, text string) {
	if !c.firstVisit(text, dir+"\x00"+start.Dir) {
		return
	}
	for _, guess := range slices.Compact([]string{start.Project, dir}) {
		here := start
		for _, words := range shell.Commands(text, guess, start.Env) {
			if words[0] == "cd" && len(words) == 2 {
				here.Dir = fspath.Abs(start.Dir, words[1])
			}
			// The cd may be in a subshell, or on a branch that is not taken.
			if c.AddCommand(start, words); here.Dir != start.Dir {
				c.AddCommand(here, words)
			}
		}
	}
}

// AddCommand adds what a program with its arguments runs.
func (c *Code) AddCommand(start Start, words []string) {
	if len(words) == 0 {
		return
	}
	program, args := words[0], words[1:]
	c.addProgram(start, program)
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "" || arg[0] == '-' })
	switch name := filepath.Base(program); {
	case languageOf(program) != "":
		c.addInterpreted(start, languageOf(program), args)
	case shell.OneOf(name, "npx bunx") && len(operands) > 0:
		c.addPackageProgram(start, operands[0])
		c.AddCommand(start, args[slices.Index(args, operands[0]):])
	case shell.OneOf(name, "exec env command nice nohup time timeout xargs uv poetry"):
		if shell.OneOf(name, "uv poetry") {
			c.addPath(filepath.Join(start.Dir, ".venv"))
			if at := slices.IndexFunc(args, func(arg string) bool { return languageOfFile(arg) == python }); at >= 0 {
				c.addScript(start, fspath.Abs(start.Dir, args[at]), python)
			}
		}
		startsCommand := func(arg string) bool { return languageOf(arg) != "" || arg == "npx" || isPath(arg) }
		if at := slices.IndexFunc(args, startsCommand); at >= 0 {
			c.AddCommand(start, args[at:])
		}
	case shell.OneOf(name, "echo printf cat grep test [ git jq"):
		return // a script's name is only a word to these
	}
	// Another program may run a script that it is given, or only check it, so what that imports is left alone.
	for _, operand := range operands {
		if languageOfFile(operand) != "" && !strings.ContainsAny(operand, "*\n") {
			c.addPath(fspath.Abs(start.Dir, operand))
		}
	}
}

func isPath(word string) bool { return strings.Contains(word, "/") && !strings.Contains(word, "=") }

// addProgram adds a program that is given by its path, or that a folder of the project on PATH could supply.
func (c *Code) addProgram(start Start, program string) {
	if isPath(program) {
		path := fspath.Abs(start.Dir, program)
		if isSystems := !fspath.Inside(c.project, path) && shell.OneOf(filepath.Dir(path), "/bin /usr/bin"); !isSystems {
			c.addScript(start, path, "")
		}
		return
	}
	if program == "" || program[0] == '-' || program == "." {
		return
	}
	for _, folder := range c.programFolders {
		c.addScript(start, filepath.Join(fspath.Abs(start.Dir, folder), program), "")
	}
}

// addInterpreted adds an interpreter's script, or what the code among its arguments loads.
func (c *Code) addInterpreted(start Start, language string, args []string) {
	for i, arg := range args {
		isOption, hasValue := strings.HasPrefix(arg, "-"), i+1 < len(args)
		takesCode := language == node && shell.OneOf(arg, "-e -p --eval --print") ||
			language != node && isOption && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "c")
		switch {
		case takesCode && hasValue:
			c.addText(start, start.Dir, args[i+1], language)
			return
		case language == python && arg == "-m" && hasValue:
			c.addText(start, start.Dir, "import "+args[i+1]+".__main__", language)
			return
		case language == node && !isOption && arg != "" && arg != "run":
			c.addJavaScriptFile(start, fspath.Abs(start.Dir, arg))
			return
		case !isOption && arg != "" && language != node:
			c.addScript(start, fspath.Abs(start.Dir, arg), language)
			return
		}
	}
	// The code comes on standard input.
	c.addText(start, start.Dir, "", language)
}
