package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja/ast"

	"github.com/skein/skein/pkg/plaintext"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Options describes the options that a global function takes.
type Options struct {
	// Argument is their place among its arguments, from 0.
	Argument int
	// Names are sorted.
	Names []string
}

// OptionsOf has no names for a function that takes no options. A test holds it to what the runner accepts.
func OptionsOf(function string) Options {
	switch function {
	case "agent":
		return Options{1, strings.Fields(
			"agentType disallowedTools effort executor isolation label model phase schema stallMs stepId timeoutMs tools workingDir")}
	case "exec":
		return Options{1, strings.Fields("label phase repeatable timeoutMs workingDir")}
	case "checkpoint":
		return Options{1, strings.Fields("choices label phase")}
	case "workflow":
		return Options{2, strings.Fields("stepId")}
	case "worktree":
		return Options{0, strings.Fields("label phase")}
	}
	return Options{}
}

// unknownOptions finds those that are written in the call itself. An options object that is built elsewhere is checked when it runs.
func (p *Program) unknownOptions() (problems []*scriptv1.Problem) {
	for _, call := range p.optionCalls {
		function := string(required(call.Callee).(*ast.Identifier).Name)
		known := OptionsOf(function)
		if len(call.ArgumentList) <= known.Argument {
			continue
		}
		object, _ := call.ArgumentList[known.Argument].(*ast.ObjectLiteral)
		for i := 0; object != nil && i < len(object.Value) && len(problems) < maxProblems; i++ {
			if name := givenOption(object.Value[i]); name != "" && !slices.Contains(known.Names, name) {
				advice := SuggestOption(name, known.Names)
				message := fmt.Sprintf("%s() has no option %q: %s", function, plaintext.ClipRunes(name, 80), advice)
				problems = append(problems, p.problem(offsetOf(object.Value[i])-len(opening), message))
			}
		}
	}
	return problems
}

// givenOption is empty for a property whose name is computed, or whose value says that it is absent.
func givenOption(property ast.Property) string {
	if short, ok := property.(*ast.PropertyShort); ok {
		return string(short.Name.Name)
	}
	name, value, _ := plainProperty(property)
	if _, isNull := value.(*ast.NullLiteral); isNull || isName(value, "undefined") {
		return ""
	}
	return name
}

// SuggestOption names the nearest of names if one is near, and otherwise all of them.
func SuggestOption(wrong string, names []string) string {
	wrong = strings.ToLower(plaintext.ClipRunes(wrong, 80))
	nearest := slices.MinFunc(names, func(a, b string) int {
		return editDistance(wrong, strings.ToLower(a)) - editDistance(wrong, strings.ToLower(b))
	})
	// An allowlist under the name of a denylist would do the opposite of what was meant.
	if strings.HasPrefix(wrong, "allow") && slices.Contains(names, "tools") {
		return `did you mean "tools"?`
	}
	if editDistance(wrong, strings.ToLower(nearest)) <= max(2, len(nearest)/3) {
		return `did you mean "` + nearest + `"?`
	}
	return "its options are " + strings.Join(names, ", ")
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
