package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

const (
	// wrappers run the command that follows their options.
	wrappers = "env sudo doas command builtin exec nohup nice ionice timeout gtimeout time stdbuf setsid xargs busybox " +
		"caffeinate unbuffer strace ltrace chrt npx bunx"
	// looseWrappers take operands of their own first, or hand their words to a shell.
	looseWrappers = "flock chroot taskset su runuser ssh watch parallel script unshare nsenter trap alias"
	shells        = "sh bash dash zsh ksh ash fish"
	// writers change every file that they are given.
	writers = "rm rmdir unlink mv touch mkdir tee truncate shred chmod chown chgrp"
	// copiers change the last.
	copiers = "cp ln install"
)

func isShell(program string) bool { return OneOf(filepath.Base(program), shells) }

// RunsOrTouchesAnything is true for programs whose arguments choose what runs, or which files are read or changed.
func RunsOrTouchesAnything(program string) bool {
	_, reads := readerFor(program)
	return reads || OneOf(program, wrappers+" "+looseWrappers+" "+shells+" "+writers+" "+copiers+" eval dd cd")
}

// run fills in what the step's program does, and adds the commands that it starts.
func (a *analyzer) run(step *Step, dir string) {
	step.dir = dir
	if a.words += len(step.Words); a.exhausted() {
		return
	}
	program, args := filepath.Base(step.Words[0]), step.Words[1:]
	if read, ok := readerFor(program); ok {
		// ./cat is some other program, though a deny rule should still see its operands.
		if read(step, dir, args) && program == step.Words[0] && !slices.Contains(args, Unknown) && !slices.Contains(step.Reads, Unknown) {
			step.Kind = Reading
		}
	}
	noteWrites(step, dir, program, args)
	if program == "env" {
		for _, arg := range args {
			name, value, _ := strings.Cut(arg, "=")
			a.noteGitVariable(name, value, dir)
		}
	}
	if OneOf(program, "tar zip rsync scp 7z") {
		step.addTrees(Tree{}, from(dir, syntaxOf(args, "C").operands...))
	}

	start := func(words []string) {
		if !a.exhausted() {
			a.nested(func() { a.run(a.add(&Step{Words: words}), dir) })
		}
	}
	interpret := func(source string) {
		a.nested(func() { a.parse(source, folders{dir}) })
	}
	switch {
	case program == "eval":
		interpret(strings.Join(args, " "))
	case OneOf(program, "source ."):
		a.Opaque = a.Opaque || len(args) > 0 && isStream(args[0])
	case isShell(program):
		a.interpreter(args, interpret)
	case program == "find":
		for i, arg := range args {
			if OneOf(arg, "-exec -execdir -ok -okdir") && i+1 < len(args) && !a.exhausted() {
				words := args[i+1:]
				if end := slices.IndexFunc(words, func(w string) bool { return w == ";" || w == "+" }); end > 0 {
					words = words[:end]
				}
				start(withPlaceholder(words, "{}"))
			}
		}
	case program == "command" && len(args) > 0 && OneOf(args[0], "-v -V"):
	case OneOf(program, wrappers+" "+looseWrappers):
		wrapped(program, args, start, interpret)
	}
}

// interpreter examines the arguments of a shell.
func (a *analyzer) interpreter(args []string, interpret func(string)) {
	inline := false
	for i, arg := range args {
		switch {
		case strings.HasPrefix(arg, "--"), i > 0 && strings.HasSuffix(strings.ToLower(args[i-1]), "o") && isOption(args[i-1]):
		case isOption(arg):
			inline = inline || strings.Contains(arg, "c")
			a.Opaque = a.Opaque || strings.Contains(arg, "s")
		case inline:
			interpret(arg)
			return
		default:
			a.Opaque = a.Opaque || isStream(arg)
			return
		}
	}
	a.Opaque = a.Opaque || !slices.Contains(args, "--version") // it runs whatever comes on its input
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+") }

func isStream(path string) bool {
	return path == Unknown || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/")
}

// wrapped starts the command at every word where it could begin. That spares knowing which of a
// wrapper's options take a value.
func wrapped(program string, args []string, start func([]string), interpret func(string)) {
	loose := OneOf(program, looseWrappers)
	last := len(args)
	if program == "xargs" || program == "parallel" {
		placeholder := "{}"
		for i, arg := range args {
			if value, ok := strings.CutPrefix(arg, "-I"); ok && value != "" {
				placeholder = value
			} else if ok && i+1 < len(args) {
				placeholder = args[i+1]
			}
		}
		// The option's own value is no command.
		args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-I"+placeholder })
		if i := slices.Index(args, "-I"); i >= 0 && i+1 < len(args) {
			args = slices.Delete(args, i, i+2)
		}
		last = len(args)
		args = append(withPlaceholder(args, placeholder), Unknown)
	}
	for i, arg := range args[:last] {
		_, value, assigns := strings.Cut(arg, "=")
		switch {
		case program == "alias" && assigns, strings.HasPrefix(arg, "--split-string="), strings.HasPrefix(arg, "--command="):
			interpret(value)
		case program == "env" && strings.HasPrefix(arg, "-S") && len(arg) > 2:
			interpret(strings.Join(append([]string{arg[2:]}, args[i+1:]...), " "))
			return
		case strings.HasPrefix(arg, "-"), isNumber(strings.ReplaceAll(strings.TrimRight(arg, "smhd"), ".", "")):
		case strings.ContainsAny(arg, " \t\n;|&$`") && (!assigns || i > 0 && OneOf(args[i-1], "-S -c") || loose):
			interpret(arg)
		case assigns:
		default:
			start(args[i:])
			if !loose && (i == 0 || !strings.HasPrefix(args[i-1], "-") || args[i-1] == "--") {
				return
			}
		}
	}
}

func withPlaceholder(words []string, placeholder string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		if strings.Contains(word, placeholder) {
			words[i] = Unknown
		}
	}
	return words
}

// noteWrites lists the files that the well-known file commands change.
func noteWrites(step *Step, dir, program string, args []string) {
	if !OneOf(program, writers+" "+copiers+" sed perl dd") {
		return
	}
	line := syntaxOf(args, "")
	changed := line.operands
	switch {
	case program == "dd":
		changed = nil
		for _, arg := range args {
			if path, ok := strings.CutPrefix(arg, "of="); ok || arg == Unknown {
				changed = append(changed, path)
			}
		}
	case program == "sed" || program == "perl":
		if !line.has("iI", "in-place") {
			return
		}
		// The script is among the operands, but is no file.
		changed = slices.DeleteFunc(changed, func(operand string) bool {
			return operand == "" || operand != Unknown && dir != Unknown && !fspath.Exists(fspath.Abs(dir, operand))
		})
	case OneOf(program, copiers+" mv") && len(changed) > 1 && !line.has("t", "target-directory"):
		sources, target := changed[:len(changed)-1], changed[len(changed)-1]
		step.Reads = append(step.Reads, from(dir, sources...)...)
		step.addTrees(Tree{}, from(dir, sources...))
		if program == "mv" {
			step.Writes = append(step.Writes, from(dir, sources...)...)
			step.addTrees(Tree{Changes: true}, from(dir, sources...))
		}
		changed = []string{target}
		for _, source := range sources {
			if target != Unknown && source != Unknown {
				changed = append(changed, target+"/"+filepath.Base(source))
			}
		}
	case line.has("rR", "recursive"):
		step.addTrees(Tree{Changes: true}, from(dir, changed...))
	}
	step.Writes = append(step.Writes, from(dir, changed...)...)
}
