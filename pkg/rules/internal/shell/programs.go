package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// These readers are for tools that take a program, which could itself write files or run commands.

// jqLoads finds the words with which a filter loads files or reads the environment. After a dot they are keys.
var jqLoads = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[^.\w]|\.\.|\d\.?)(env|ENV|import|include|modulemeta)\b`)
})

func readJq(step *Step, dir string, args []string) bool {
	line := syntaxOf(args, "")
	if len(line.operands) == 0 {
		return false
	}
	step.Reads = append(step.Reads, from(dir, line.operands[1:]...)...)
	return !jqLoads().MatchString(line.operands[0]) && line.only("rcsnejSMR", "raw-output compact-output slurp sort-keys")
}

// printingScript matches sed scripts that only print and substitute, such as 10,20p or s/a/b/g.
var printingScript = sync.OnceValue(func() *regexp.Regexp {
	// D stands for the delimiter. Versions of sed disagree on one inside brackets, so none may be there.
	const (
		pattern      = `(\\[^\n]|\[\^?(\[:[a-z]+:\]|[^][^\\\nD])+\]|[^D\\[\n])*`
		substitution = `s[D]` + pattern + `[D](\\[^\n]|[^D\\\n])*[D][gpI\d]*`
	)
	address := strings.ReplaceAll(`(\d+|\$|D`+pattern+`D)`, "D", "/")
	commands := "[pqd]"
	for _, delimiter := range []string{"/", "|", "#"} {
		commands += "|" + strings.ReplaceAll(substitution, "D", delimiter)
	}
	return regexp.MustCompile(`^((` + address + `(,\+?` + address + `)?!?)?(` + commands + `)(; ?|$))+$`)
})

func readSed(step *Step, dir string, args []string) bool {
	line := syntaxOf(args, "e")
	scripts, files := line.values("e", ""), line.operands
	if len(scripts) == 0 && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	} else if len(files) > 0 && !slices.Equal(files, args[len(args)-len(files):]) {
		return false // BSD takes an operand before -e for the script
	}
	step.Reads = append(step.Reads, from(dir, files...)...)
	return len(scripts) > 0 && line.only("nEre", "quiet") &&
		!slices.ContainsFunc(scripts, func(script string) bool { return !printingScript().MatchString(script) })
}

// awkReaches finds the ways for a program to run a command, open a file or read the environment.
// Before the first print, > and | can only compare and join conditions.
var awkReaches = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)system|getline|extension|ENVIRON|ARG[CV]|SYMTAB|@|\\\n|print.*[>|]`)
})

func readAwk(step *Step, dir string, args []string) bool {
	line := syntaxOf(args, "F")
	// What follows the program is files, even if it looks like a flag.
	if len(line.operands) == 0 || !slices.Equal(line.operands, args[len(args)-len(line.operands):]) {
		return false
	}
	step.Reads = append(step.Reads, from(dir, line.operands[1:]...)...)
	return line.only("F", "") && !awkReaches().MatchString(line.operands[0])
}
