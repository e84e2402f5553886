package shell

import (
	"io"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Commands gives the words of each simple command in a line from the settings, such as a hook's. Unlike Analyze it
// guesses: a variable that env lacks is empty, and a substitution such as $(git rev-parse --show-toplevel) prints project.
func Commands(line, project string, env []string) (commands [][]string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	config := &expand.Config{
		Env: expand.ListEnviron(env...),
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, project)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
	}
	syntax.Walk(parsed, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := make([]string, len(call.Args))
			for i, word := range call.Args {
				words[i], _ = expand.Literal(config, word) // a word that cannot be expanded names no file
			}
			commands = append(commands, words)
		}
		return true
	})
	return commands
}

// Scripts picks the words of a command that name code for it to run: a program given by its path, and any script.
func Scripts(words []string) (paths []string) {
	for i, word := range words {
		isProgram := i == 0 && strings.Contains(word, "/")
		followsInterpreter := i == 1 && OneOf(filepath.Base(words[0]), "sh bash zsh source . node python python3 ruby perl")
		isScript := OneOf(filepath.Ext(word), ".sh .bash .zsh .py .js .mjs .cjs .ts .mts .rb .pl .php .jar")
		if (isProgram || followsInterpreter || isScript) && word != "" && word[0] != '-' {
			paths = append(paths, word)
		}
	}
	return paths
}
