package shell

import (
	"io"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Commands gives the words of each simple command in a line from the settings, such as a hook's. Unlike Analyze it
// guesses: a variable has the value that it was last given, and a substitution such as $(git rev-parse --show-toplevel) prints folder.
func Commands(line, folder string, env []string) (commands [][]string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	script := folder + "/script"
	env = append(slices.Clip(env), "0="+script, "BASH_SOURCE="+script)
	config := &expand.Config{
		Env: expand.ListEnviron(env...),
		CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(w, folder)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
	}
	syntax.Walk(parsed, func(node syntax.Node) bool {
		if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil && assign.Value != nil {
			value, _ := expand.Literal(config, assign.Value)
			env = append(env, assign.Name.Value+"="+value)
			config.Env = expand.ListEnviron(env...)
		}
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
