package shell

import (
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/fspath"
)

// call examines a simple command.
func (a *analyzer) call(c *syntax.CallExpr, at folders) (succeeded, failed folders) {
	var written []string
	plain := true
	for _, v := range c.Assigns {
		if !isOrdinary(v) {
			written = append(written, a.text(v))
		}
		plain = plain && v.Name != nil && isCosmetic(v.Name.Value) && v.Value != nil && v.Value.Lit() != ""
	}
	steered := len(written) > 0
	for _, word := range c.Args {
		written = append(written, a.text(word))
	}

	// The words depend on the folder, so there is a step for each.
	for _, dir := range at {
		step := a.add(&Step{Source: strings.Join(written, " ")})
		for _, word := range c.Args {
			step.Words = append(step.Words, a.expand(word, dir)...)
		}
		if len(step.Words) == 0 {
			if !steered {
				step.Kind = Assigning
			}
			succeeded, failed = at, at
			continue
		}
		a.run(step, dir)
		if !plain {
			step.Kind = Other
		}
		moved, certain := a.destination(step, dir)
		if succeeded = succeeded.or(folders{moved}); !certain {
			failed = failed.or(folders{dir})
		}
	}
	for _, v := range c.Assigns {
		a.inside(v, at)
	}
	for _, word := range c.Args {
		a.substitutions(word, at)
	}
	return succeeded, failed
}

// destination gives the folder that a step leaves the shell in, and whether it is sure to get there.
func (a *analyzer) destination(step *Step, dir string) (moved string, certain bool) {
	program, args := step.Words[0], step.Words[1:]
	switch {
	case OneOf(program, "pushd popd"), OneOf(program, "builtin command eval") && strings.Contains(strings.Join(args, " ")+" ", "cd "):
		return Unknown, false
	case program != "cd":
		return dir, false
	case len(args) != 1 || args[0] == Unknown || strings.HasPrefix(args[0], "-") || dir == Unknown && !strings.HasPrefix(args[0], "/"):
		step.Kind = Other
		return Unknown, false
	}
	moved = fspath.Abs(dir, args[0])
	step.Reads = append(step.Reads, moved)
	if _, err := os.Stat(moved + "/."); err == nil {
		// bash first checks the path as written.
		_, err = os.Stat(from(dir, args[0]+"/.")[0])
		return moved, err == nil
	}
	if strings.Contains(args[0], "..") {
		step.Kind = Other // bash tries again, with .. resolved through symlinks
		return Unknown, false
	}
	return moved, false
}

func (a *analyzer) redirect(step *Step, r *syntax.Redirect, at folders) {
	a.substitutions(r.Word, at)
	if r.N != nil && !isNumber(r.N.Value) {
		step.Kind = Other
	}
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc {
		body := r.Hdoc
		if r.Op == syntax.WordHdoc {
			body = r.Word
		}
		if body != nil {
			if !a.resolvable(body.Parts, true) {
				step.Kind = Other
			}
			if r.Op != syntax.WordHdoc {
				a.substitutions(body, at)
			}
			if len(step.Words) > 0 && isShell(step.Words[0]) {
				a.nested(func() { a.parse(literalText(body), at) })
			}
		}
		return
	}
	for _, dir := range at {
		for _, target := range a.expand(r.Word, dir) {
			switch {
			case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && (target == "-" || isNumber(target)):
			// After `1< file`, opening /dev/stdout would write to that file.
			case OneOf(target, "/dev/stdout /dev/stderr") && !strings.Contains(a.whole, "<"):
			case r.Op == syntax.RdrIn || r.Op == syntax.DplIn:
				step.Inputs = append(step.Inputs, from(dir, target)...)
			default:
				step.Outputs = append(step.Outputs, from(dir, target)...)
			}
		}
	}
	if len(step.Outputs) > 0 || slices.Contains(step.Inputs, Unknown) {
		step.Kind = Other
	}
}
