// Package shell works out what a bash command line would run, read and write, without running it.
// Where it cannot tell, it says so.
package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

// Unknown stands for a word or a path that is only known when the command runs.
const Unknown = "\x00"

// MaxBytes is the longest command line that is parsed.
const MaxBytes = 128<<10 - 1

// Script is an analysed command line.
type Script struct {
	Steps []*Step
	// Mentions holds every word as an absolute path, whatever it is used for.
	Mentions []string
	// Opaque means that it may run commands which Steps does not list.
	Opaque bool
	// StartsJobs means that it puts a command in the background with &.
	StartsJobs bool
	// GitPlaces holds the paths that it gives to variables such as GIT_DIR.
	GitPlaces []string
}

// Kind sorts steps by the approval that they need.
type Kind int

const (
	// Other may change anything.
	Other Kind = iota
	// Reading changes nothing, and all that it reads is listed.
	Reading
	// Assigning is a loop, or sets a variable that does not choose what runs.
	Assigning
)

// Step is one simple command, or a construct that has effects of its own.
type Step struct {
	Kind Kind
	// Source is the command as written, less its redirections and ordinary assignments.
	Source string
	// Words are expanded, and may be Unknown.
	Words []string
	// Inner is set on a command that another step starts: a wrapper, or a shell given a string.
	Inner bool

	// Reads and Writes are its operands, Inputs and Outputs its redirections. They are absolute but
	// not clean, since `link/..` is for the kernel to resolve, and may be Unknown.
	Reads, Writes, Inputs, Outputs []string
	Trees                          []Tree
	Git                            []Git

	// dir is the folder that it runs in, which may be Unknown.
	dir string
}

// ReadOnly reports whether the whole command line changes nothing.
func (s *Script) ReadOnly() bool {
	return !s.Opaque && !s.Has(Other) && !s.Has(Assigning)
}

// Has reports whether any step is of that kind.
func (s *Script) Has(kind Kind) bool {
	return slices.ContainsFunc(s.Steps, func(step *Step) bool { return step.Kind == kind })
}

// Forms gives the spellings of the step that a deny rule could have in mind.
func (s *Step) Forms() []string {
	forms := []string{s.Source}
	if len(s.Words) == 0 {
		return forms
	}
	program, args := filepath.Base(s.Words[0]), s.Words[1:]
	forms = append(forms, strings.Join(s.Words, " "), strings.Join(append([]string{strings.ToLower(program)}, args...), " "))
	if program == "git" {
		_, rest := gitOptions(args)
		forms = append(forms, "git "+strings.Join(rest, " "))
	}
	return slices.Compact(forms)
}

// OneOf reports whether word is in a list separated by spaces.
func OneOf(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}

// from gives the paths that operands name when the working folder is dir.
func from(dir string, operands ...string) (paths []string) {
	for _, operand := range operands {
		switch {
		case operand == "/dev/null":
		case filepath.IsAbs(operand):
			paths = append(paths, operand)
		case operand == Unknown || dir == Unknown:
			paths = append(paths, Unknown)
		default:
			paths = append(paths, dir+"/"+operand)
		}
	}
	return paths
}
