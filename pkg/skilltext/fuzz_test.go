package skilltext_test

import (
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/skilltext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// In a skill's inline command, quoted or not, arguments are words and never code. The command is only parsed.
func FuzzArgumentsStayText(f *testing.F) {
	f.Add(`a "b c" don't`)
	f.Add("'; echo $(echo) `echo` \\\" $1 !`echo`\n# x")
	skill := &configv1.Skill{Body: "!`echo $ARGUMENTS \"$ARGUMENTS\" '$ARGUMENTS' x$first`", ArgumentNames: []string{"first"}}
	f.Fuzz(func(t *testing.T, args string) {
		var commands []string
		skilltext.Expand(skill, plaintext.Storable(args), func(command string) string {
			commands = append(commands, command)
			return ""
		})
		if len(commands) != 1 {
			t.Fatalf("commands = %q, want one", commands)
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(commands[0]), "")
		if err != nil || len(file.Stmts) != 1 {
			t.Fatalf("%q is not one command: %v", commands[0], err)
		}
		syntax.Walk(file.Stmts[0], func(node syntax.Node) bool {
			switch node.(type) {
			case nil, *syntax.Stmt, *syntax.CallExpr, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
			default:
				t.Fatalf("%q holds a %T", commands[0], node)
			}
			return true
		})
	})
}

// Whatever a skill's text is, its arguments add no command to it and take none away.
func FuzzArgumentsAddNoCommand(f *testing.F) {
	f.Add("Fix $0 and \\$1, $ARGUMENTS[99999999999999999999]. !`git diff $0`\n```!\nls\n```", "!`echo` 'b c'")
	f.Add("$ARGUMENTS`echo`", " !")
	f.Fuzz(func(t *testing.T, body, args string) {
		count := func(args string) (commands int) {
			skilltext.Expand(&configv1.Skill{Body: body}, args, func(string) string {
				commands++
				return ""
			})
			return commands
		}
		if with, without := count(args), count(""); with != without {
			t.Fatalf("%d commands with the arguments, and %d without", with, without)
		}
	})
}
