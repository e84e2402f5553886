package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A reader notes what a program reads, and reports whether these arguments keep it read-only.
type reader func(step *Step, dir string, args []string) bool

// readerFor is the list of read-only programs.
func readerFor(program string) (reader, bool) {
	switch program {
	case "echo", "pwd", "true", "false", ":", "cd", "basename", "dirname", "tr", "seq", "sleep", "uname", "whoami", "nproc", "which",
		"id", "type", "exit":
		return func(*Step, string, []string) bool { return true }, true
	case "cat", "head", "tail", "nl", "tac", "rev", "paste", "comm", "cmp", "stat", "realpath", "readlink", "od", "fold":
		return filter("", "", ""), true
	case "cut":
		return filter("d", "", ""), true
	case "column":
		return filter("s", "", ""), true
	case "wc":
		return filter("", "", "files0-from"), true
	case "sort":
		return filter("t", "oT", "output compress-program files0-from random-source temporary-directory"), true
	case "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "cksum":
		return filter("", "c", "check"), true
	case "file":
		return filter("", "CfmMzZ", "compile files-from magic-file uncompress uncompress-noreport"), true
	case "ls":
		return filter("", "L", "dereference"), true
	case "du":
		return filter("", "LX", "dereference files0-from exclude-from"), true
	case "tree":
		return filter("", "olRH", "fromfile fromtabfile gitfile infofile hintro houtro"), true
	case "test", "[":
		return filter("", "vR", ""), true
	case "uniq":
		return readUniq, true
	case "diff":
		return readDiff, true
	case "printf":
		return readPrintf, true
	case "date":
		return readDate, true
	case "command":
		return func(_ *Step, _ string, args []string) bool { return len(args) > 0 && args[0] == "-v" }, true
	case "set":
		return readSet, true
	case "awk":
		return readAwk, true
	case "jq":
		return readJq, true
	case "sed":
		return readSed, true
	case "find":
		return readFind, true
	case "grep", "egrep", "fgrep":
		return readGrep, true
	case "rg":
		return readRipgrep, true
	case "git":
		return readGit, true
	}
	return nil, false
}

type flag struct {
	name, value string
	long        bool
}

// commandLine is a program's arguments, sorted.
type commandLine struct {
	flags    []flag
	operands []string
}

// syntaxOf sorts arguments as getopt does. valued lists the flags that take a value: short ones by
// letter, then long ones after a space.
func syntaxOf(args []string, valued string) commandLine {
	shortValued, longValued, _ := strings.Cut(valued, " ")
	var line commandLine
	for i := 0; i < len(args); i++ {
		next := func() string {
			if i++; i < len(args) {
				return args[i]
			}
			return ""
		}
		switch arg := args[i]; {
		case arg == "--":
			line.operands = append(line.operands, args[i+1:]...)
			return line
		case strings.HasPrefix(arg, "--"):
			name, value, attached := strings.Cut(arg[2:], "=")
			if !attached && OneOf(name, longValued) {
				value = next()
			}
			line.flags = append(line.flags, flag{name, value, true})
		case len(arg) > 1 && arg[0] == '-':
			for at := 1; at < len(arg); at++ {
				f := flag{name: arg[at : at+1]}
				if strings.Contains(shortValued, f.name) {
					if f.value, at = arg[at+1:], len(arg); f.value == "" {
						f.value = next()
					}
				}
				line.flags = append(line.flags, f)
			}
		default:
			line.operands = append(line.operands, arg)
		}
	}
	return line
}

// is accepts any abbreviation of a long flag, as GNU programs do.
func (f flag) is(short, long string) bool {
	if !f.long {
		return strings.Contains(short, f.name)
	}
	return slices.ContainsFunc(strings.Fields(long), func(name string) bool { return strings.HasPrefix(name, f.name) })
}

func (l commandLine) has(short, long string) bool {
	return slices.ContainsFunc(l.flags, func(f flag) bool { return f.is(short, long) })
}

// only reports whether every flag is listed, with long ones spelled in full.
func (l commandLine) only(short, long string) bool {
	return !slices.ContainsFunc(l.flags, func(f flag) bool {
		return f.long && !OneOf(f.name, long) || !f.long && !strings.Contains(short, f.name)
	})
}

// values gives the values of flags, with long ones spelled in full.
func (l commandLine) values(short, long string) (values []string) {
	for _, f := range l.flags {
		if f.long && OneOf(f.name, long) || !f.long && strings.Contains(short, f.name) {
			values = append(values, f.value)
		}
	}
	return values
}

// filter makes the reader of a program that reads the files it is given. Every value counts as a
// file, which at worst asks needlessly, but for that of the delimiter flag, which is often `/`.
func filter(delimiter, unsafeShort, unsafeLong string) reader {
	return func(step *Step, dir string, args []string) bool {
		line := syntaxOf(args, delimiter)
		files := line.operands
		for _, f := range line.flags {
			if f.value != "" && (f.long || len(f.value) > 1) {
				files = append(files, f.value)
			}
		}
		// BSD programs take every word after the first operand for a file.
		if first := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); first >= 0 {
			isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
			files = append(files, slices.DeleteFunc(slices.Clone(args[first:]), isOperand)...)
		}
		if len(files) == 0 {
			files = []string{"."}
		}
		step.Reads = append(step.Reads, from(dir, files...)...)
		return !line.has(unsafeShort, unsafeLong)
	}
}

func readUniq(step *Step, dir string, args []string) bool {
	operands := syntaxOf(args, "").operands
	// A second operand is the output.
	return filter("", "", "")(step, dir, args) && (len(operands) == 0 || len(operands) == 1 && operands[0] == args[len(args)-1])
}

func readDiff(step *Step, dir string, args []string) bool {
	safe := filter("", "lXS", "paginate exclude-from")(step, dir, args)
	step.addTrees(Tree{follow: true}, step.Reads)
	return safe
}

func readPrintf(_ *Step, _ string, args []string) bool {
	// -v and %n assign to a variable.
	return len(args) > 0 && !strings.HasPrefix(args[0], "-") && !assigningFormat().MatchString(args[0])
}

var assigningFormat = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[^a-zA-Z%]*[hjlLtz]*n`) })

func readDate(_ *Step, _ string, args []string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "+") && !OneOf(arg, "-u -R -I -Iseconds") })
}

// readSet accepts the options that only make a line stop sooner.
func readSet(_ *Step, _ string, args []string) bool {
	options := strings.TrimSuffix(strings.Join(args, ""), "opipefail")
	return len(args) > 0 && strings.HasPrefix(args[0], "-") && strings.Trim(options, "-eu") == "" && !slices.Contains(args, "--")
}

func readFind(step *Step, dir string, args []string) bool {
	safe := true
	places := []string{"."}
	for i, arg := range args {
		switch {
		case OneOf(arg, "-exec -execdir -ok -okdir -delete -fls -fprint -fprint0 -fprintf -files0-from -follow"):
			safe = false
		case strings.HasPrefix(arg, "-"):
			// -L follows links out of the project, and on BSD -f takes a path.
			safe = safe && !strings.Contains(arg, "L") && !strings.Contains(arg, "/") && arg != "-f"
		case i == 0 || !OneOf(args[i-1], "-name -iname -path -ipath -wholename -regex -iregex -printf -perm"):
			places = append(places, arg)
		}
	}
	step.Reads = append(step.Reads, from(dir, places...)...)
	if slices.Contains(args, "-delete") {
		step.addTrees(Tree{Changes: true}, from(dir, places[min(1, len(places)-1):]...))
	}
	return safe
}
