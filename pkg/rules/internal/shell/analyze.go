package shell

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Past these bounds a command line is opaque.
const (
	maxSteps   = 2000
	maxDepth   = 200
	maxFolders = 8
	maxWords   = 50_000
)

// folders are the places that the shell may be in at some point, as $PWD would give them.
type folders []string

func (f folders) or(other folders) folders {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(f, other))))
	if len(all) > maxFolders {
		return folders{Unknown}
	}
	return all
}

type analyzer struct {
	Script
	home string
	// whole is the outermost command line, and source the one being read, which a string inside it may be.
	whole, source string
	inner         bool
	depth, words  int
	// bound holds the variables of the loops that are being unrolled.
	bound map[string]string
}

// Analyze reads a command line that is to start in dir.
func Analyze(line, dir, home string) *Script {
	a := &analyzer{home: home, whole: line, bound: map[string]string{}}
	a.parse(line, folders{dir})
	return &a.Script
}

func (a *analyzer) parse(source string, at folders) {
	if a.words += len(source) / 16; len(source) > MaxBytes || a.exhausted() {
		a.Opaque = true
		return
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(shallowReader{strings.NewReader(source)}, "")
	if err != nil {
		a.Opaque = true
		return
	}
	// The parser and bash disagree on whether a carriage return ends a word, and on where a
	// backslash joins the lines of a comment or a here-document.
	if strings.ContainsFunc(source, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
		a.Opaque = true
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Comment:
			a.Opaque = a.Opaque || strings.HasSuffix(strings.TrimSuffix(node.Text, "\n"), `\`)
		case *syntax.Redirect:
			a.Opaque = a.Opaque || node.Hdoc != nil && node.Word.Lit() != "" && strings.Contains(source[node.Word.End().Offset():], "\\\n")
		}
	}
	defer func(outer string) { a.source = outer }(a.source)
	a.source = source
	a.list(file.Stmts, at)
}

// shallowReader stops the parser, which recurses without limit, when it comes for more input from
// deep down. A line of nothing but parentheses would otherwise take it most of a gigabyte of stack.
type shallowReader struct{ source io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(10*maxDepth, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.source.Read(p)
}

func (a *analyzer) exhausted() bool {
	spent := len(a.Steps) > maxSteps || a.depth > maxDepth || a.words > maxWords
	a.Opaque = a.Opaque || spent
	return spent
}

func (a *analyzer) text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(a.source))
	return a.source[min(int(node.Pos().Offset()), end):end]
}

func (a *analyzer) add(step *Step) *Step {
	step.Inner = a.inner
	a.Steps = append(a.Steps, step)
	return step
}

// list and statement give where the shell may be afterwards, by success and by failure.
func (a *analyzer) list(statements []*syntax.Stmt, at folders) (succeeded, failed folders) {
	succeeded = at
	for _, s := range statements {
		succeeded, failed = a.statement(s, succeeded.or(failed))
	}
	return succeeded, failed
}

func (a *analyzer) statement(s *syntax.Stmt, at folders) (succeeded, failed folders) {
	a.depth++
	defer func() { a.depth-- }()
	if a.exhausted() {
		return at, at
	}
	first := len(a.Steps)
	succeeded, failed = a.command(s.Cmd, at)
	if len(s.Redirs) > 0 {
		// A simple command's own step is the first that it adds.
		if _, simple := s.Cmd.(*syntax.CallExpr); !simple || first == len(a.Steps) {
			first = len(a.Steps)
			a.add(&Step{Kind: Reading, Source: a.text(s.Redirs[0])})
		}
		for _, redirect := range s.Redirs {
			a.redirect(a.Steps[first], redirect, at)
		}
		failed = failed.or(at)
	}
	switch {
	case s.Background || s.Coprocess:
		a.StartsJobs = true
		return at, at
	case s.Negated:
		return failed, succeeded
	}
	return succeeded, failed
}

func (a *analyzer) command(command syntax.Command, at folders) (succeeded, failed folders) {
	// reachable keeps a branch that seems dead from going unexamined.
	reachable := func(f folders) folders {
		if len(f) == 0 {
			return at
		}
		return f
	}
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		return a.call(c, at)
	case *syntax.Block:
		return a.list(c.Stmts, at)
	case *syntax.Subshell:
		a.list(c.Stmts, at)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return a.statement(c.Stmt, at)
		}
	case *syntax.BinaryCmd:
		leftOK, leftFailed := a.statement(c.X, at)
		switch c.Op {
		case syntax.AndStmt:
			succeeded, failed = a.statement(c.Y, reachable(leftOK))
			return succeeded, failed.or(leftFailed)
		case syntax.OrStmt:
			succeeded, failed = a.statement(c.Y, reachable(leftFailed))
			return succeeded.or(leftOK), failed
		}
		a.statement(c.Y, at)
	case *syntax.IfClause:
		yes, no := a.list(c.Cond, at)
		succeeded, failed = a.list(c.Then, reachable(yes))
		if c.Else != nil {
			elseOK, elseFailed := a.command(c.Else, reachable(no))
			return succeeded.or(elseOK), failed.or(elseFailed)
		}
		return succeeded.or(no), failed
	case *syntax.ForClause:
		if !a.unroll(c, at) {
			at = a.construct(c, at)
		}
	default:
		at = a.construct(c, at)
	}
	return at, at
}

// construct covers loops, functions, declarations, arithmetic and tests.
func (a *analyzer) construct(command syntax.Command, at folders) folders {
	heading, _, _ := strings.Cut(a.text(command), "\n")
	step := a.add(&Step{Source: heading})
	switch c := command.(type) {
	case *syntax.ForClause:
		if loop, ok := c.Loop.(*syntax.WordIter); ok && !steersPrograms(loop.Name.Value) {
			step.Kind = Assigning
		}
	case *syntax.WhileClause, *syntax.CaseClause:
		step.Kind = Assigning
	case *syntax.TestClause:
		if test, ok := c.X.(*syntax.UnaryTest); ok && OneOf(test.Op.String(), "-e -f -d -s -x") {
			if word, ok := test.X.(*syntax.Word); ok {
				for _, dir := range at {
					step.Reads = append(step.Reads, from(dir, a.expand(word, dir)...)...)
				}
				if !slices.Contains(step.Reads, Unknown) {
					step.Kind = Reading
				}
			}
		}
	case *syntax.DeclClause:
		if c.Variant.Value == "export" && !slices.ContainsFunc(c.Args, func(v *syntax.Assign) bool { return !isOrdinary(v) }) {
			step.Kind = Assigning
		}
	}
	// A body may run any number of times, so after a cd in it the folder is anyone's guess.
	for node := range syntax.Preorder(command) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && OneOf(call.Args[0].Lit(), "cd pushd popd") {
			at = at.or(folders{Unknown})
		}
	}
	a.inside(command, at)
	return at
}

// inside examines the statements and words that a node holds.
func (a *analyzer) inside(parent syntax.Node, at folders) {
	syntax.Walk(parent, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			a.statement(node, at)
			return false
		case *syntax.Assign:
			a.noteGitAssignment(node, at)
		case *syntax.Word:
			a.substitutions(node, at)
			for _, dir := range at {
				for _, value := range a.expand(node, dir) {
					// Arithmetic runs the substitutions in a variable's value.
					if strings.Contains(value, "[") && (strings.Contains(value, "$(") || strings.Contains(value, "`")) {
						a.Opaque = true
					}
				}
			}
			return false
		}
		return true
	})
}

// nested runs examine with the steps that it adds marked as inner ones.
func (a *analyzer) nested(examine func()) {
	outer := a.inner
	a.inner = true
	a.depth++
	examine()
	a.depth--
	a.inner = outer
}

func isNumber(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) })
}
