package shell

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/fspath"
)

// expand gives the fields that a word becomes in dir, globs resolved, or one Unknown.
func (a *analyzer) expand(word *syntax.Word, dir string) []string {
	fields := a.fields(word, dir)
	a.words += len(fields)
	for _, field := range fields {
		flag, value, _ := strings.Cut(field, "=")
		if flag == "--exclude" {
			continue
		}
		for _, path := range from(dir, field, strings.TrimPrefix(value, "@"), strings.TrimPrefix(field, "@")) {
			if path != Unknown && path != dir+"/" && (len(a.Mentions) == 0 || a.Mentions[len(a.Mentions)-1] != path) {
				a.Mentions = append(a.Mentions, path)
			}
		}
	}
	return fields
}

func (a *analyzer) fields(word *syntax.Word, dir string) (fields []string) {
	unknown := []string{Unknown}
	text := a.text(word)
	if isVerbatim(word) {
		return []string{word.Lit()}
	}
	if a.exhausted() || !a.resolvable(word.Parts, false) || dir == Unknown && strings.Contains(text, "PWD") {
		return unknown
	}
	// The library compiles each glob with regexp.MustCompile.
	defer func() {
		if recover() != nil {
			fields = unknown
		}
	}()
	errUnknown := errors.New("unknown")
	gaveUp := false
	variables := []string{"HOME=" + a.home, "PWD=" + dir, "?=0"}
	for name, value := range a.bound {
		variables = append(variables, name+"="+value)
	}
	config := &expand.Config{
		Env: expand.ListEnviron(variables...),
		ReadDir2: func(path string) ([]fs.DirEntry, error) {
			// The library resolves .. by text, which is wrong after a symlink.
			climbs := strings.Contains(strings.TrimLeft(text, "./"), "..") || strings.Contains(text, "..") && fspath.Real(dir) != dir
			climbs = climbs || len(a.bound) > 0 && strings.Contains(text, "$") // a loop's value may spell it
			if gaveUp = gaveUp || dir == Unknown || climbs || a.exhausted(); gaveUp {
				return nil, errUnknown
			}
			entries, err := os.ReadDir(path)
			a.words += 1 + len(entries)/8
			// Before version 5.2, bash lets .* match the parent folder.
			if parent, err := os.Stat(path + "/.."); err == nil {
				entries = append(entries, fs.FileInfoToDirEntry(parent))
			}
			return entries, err
		},
	}
	for field, err := range expand.FieldsSeq(config, word) {
		if err != nil || len(fields) > maxWords/2 {
			return unknown
		}
		fields = append(fields, field)
	}
	if gaveUp {
		return unknown
	}
	return fields
}

func isVerbatim(word *syntax.Word) bool {
	return word.Lit() != "" && !strings.ContainsAny(word.Lit(), `\*?[{~`)
}

// resolvable reports whether the parts expand to the same text here as they will in bash.
func (a *analyzer) resolvable(parts []syntax.WordPart, quoted bool) bool {
	for i, part := range parts {
		ok := false
		switch part := part.(type) {
		case *syntax.Lit:
			ok = quoted || a.resolvableTilde(part.Value, i == 0, len(parts) == 1)
		case *syntax.SglQuoted:
			ok = !part.Dollar || !strings.Contains(strings.NewReplacer(`\n`, "", `\t`, "", `\r`, "").Replace(part.Value), `\`)
		case *syntax.DblQuoted:
			ok = !part.Dollar && a.resolvable(part.Parts, true)
		case *syntax.ParamExp:
			// bash expands braces first, so $a{b,c} names other variables.
			joinsBraces := !quoted && slices.ContainsFunc(parts, func(other syntax.WordPart) bool {
				text, isText := other.(*syntax.Lit)
				return isText && part.Short && strings.Contains(text.Value, "{")
			})
			ok = isPlainParameter(part) && !joinsBraces && a.knows(part.Param.Value)
		}
		if !ok {
			return false
		}
	}
	return true
}

func (a *analyzer) knows(variable string) bool {
	_, bound := a.bound[variable]
	return bound || variable == "?" || OneOf(variable, "HOME PWD") && !a.mayAssign(variable)
}

// resolvableTilde accepts ~ and ~/x, and a tilde that bash leaves alone, as in HEAD~1.
func (a *analyzer) resolvableTilde(text string, first, only bool) bool {
	if first && (text == "~" && only || strings.HasPrefix(text, "~/")) && a.home != "" && !a.mayAssign("HOME") {
		text = text[1:]
	}
	return !strings.HasPrefix(text, "~") &&
		!slices.ContainsFunc([]string{"=~", ":~", "{~", ",~", "}~"}, func(s string) bool { return strings.Contains(text, s) })
}

// mayAssign reports whether the command line has the name other than in an expansion.
func (a *analyzer) mayAssign(name string) bool {
	return strings.Count(a.whole, name) > strings.Count(a.whole, "$"+name)+strings.Count(a.whole, "${"+name+"}")
}

func isPlainParameter(p *syntax.ParamExp) bool {
	return p.Param != nil && !evaluates(p) && !p.Length && p.Repl == nil && p.Exp == nil
}

// evaluates is true for an expansion that treats a variable's value as code, or assigns to it.
func evaluates(p *syntax.ParamExp) bool {
	return p.Excl || p.Index != nil || p.Slice != nil || p.Names != 0 ||
		p.Exp != nil && (p.Exp.Op == syntax.OtherParamOps || p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull)
}

// substitutions adds steps for the code inside a word.
func (a *analyzer) substitutions(word *syntax.Word, at folders) {
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			a.statement(node, at)
			return false
		case *syntax.ArithmExp:
			if strings.Trim(a.text(node)[1:], "0123456789+-*/%() ") != "" {
				a.add(&Step{Source: a.text(node)})
			}
		case *syntax.ParamExp:
			if evaluates(node) {
				a.add(&Step{Source: a.text(node)})
			}
		case *syntax.ExtGlob:
			a.Opaque = true // the parser keeps its inside as plain text
		}
		return true
	})
}

// literalText gives a word's text without its quotes and expansions.
func literalText(word *syntax.Word) string {
	var text strings.Builder
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Lit:
			text.WriteString(node.Value)
		case *syntax.SglQuoted:
			text.WriteString(node.Value)
		}
	}
	return text.String()
}

func isOrdinary(v *syntax.Assign) bool {
	return v.Name != nil && v.Index == nil && v.Array == nil && !steersPrograms(v.Name.Value)
}

// steersPrograms is true for variables that choose which code runs, or how the shell reads words.
func steersPrograms(name string) bool {
	name = strings.ToUpper(name)
	startsWith := func(part string) bool { return strings.HasPrefix(name, part) }
	holds := func(part string) bool { return strings.Contains(name, part) }
	return OneOf(name, "HOME PWD OLDPWD IFS ENV PS4 GLOBIGNORE CC CXX VISUAL BROWSER TMPDIR POSIXLY_CORRECT") ||
		OneOf(name, "RANDOM SRANDOM SECONDS OPTIND HISTCMD LINENO MAILCHECK") || // their values are arithmetic, which can run commands
		slices.ContainsFunc(strings.Fields("LD_ DYLD_ GIT_ BASH SHELL PYTHON PERL RUBY RUSTC XDG_ SSH_"), startsWith) ||
		slices.ContainsFunc(strings.Fields("PATH CONFIG OPTIONS OPTS FLAGS PAGER EDITOR PROXY RUNNER"), holds)
}

// isCosmetic is true for variables that a read-only command may be given.
func isCosmetic(name string) bool {
	return OneOf(name, "LANG LC_ALL LC_COLLATE LC_CTYPE NO_COLOR COLUMNS")
}
