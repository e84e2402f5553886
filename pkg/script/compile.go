package script

import (
	"errors"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// The opening shares the script's first line, so that line numbers stay the author's.
const (
	opening = `(async function(){"use strict";`
	closing = "\n})"
)

const maxProblems = 20

// Program is a compiled script. Any number of runtimes may run it.
type Program struct {
	// Meta is nil if the script has none.
	Meta *scriptv1.Meta
	// MetaLiteral is the JavaScript text of the whole meta object.
	MetaLiteral string
	// Code evaluates to an async function whose body is the script.
	Code *goja.Program

	document
	// wrapped is the opening, the document with its header blanked byte for byte, and the closing.
	wrapped string
	// lowered is what Code was compiled from, if that is not wrapped.
	lowered *lowered
	lines   []int
	// calls are those of agent(), and optionCalls those of any function that takes options.
	calls, optionCalls []*ast.CallExpression
}

// Compile checks and compiles a script; with problems, the program has no Code.
// Some inputs exhaust its time or stack, so only call it in a subprocess.
func Compile(source *scriptv1.Source) (*Program, []*scriptv1.Problem) {
	p := &Program{}
	var problem *scriptv1.Problem
	if p.document, problem = newDocument(source); problem != nil {
		return p, []*scriptv1.Problem{problem}
	}
	var h header
	if p.Meta, h, problem = readMeta(p.document); problem != nil {
		return p, []*scriptv1.Problem{problem}
	}
	p.MetaLiteral = p.text[h.literal:h.end]
	p.wrapped = opening + blankHeader(p.text, h) + closing

	var problems []*scriptv1.Problem
	for _, f := range p.compile() {
		problems = append(problems, p.problem(f.offset-len(opening), f.message))
	}
	return p, problems
}

func blankHeader(text string, h header) string {
	head := []byte(text[:h.end])
	for i := h.start; i < h.end; i++ {
		if head[i] != '\n' {
			head[i] = ' '
		}
	}
	body := string(head) + text[h.end:]
	if rest, ok := strings.CutPrefix(body, "#!"); ok {
		return "//" + rest
	}
	return body
}

// compile gives faults at offsets in p.wrapped.
func (p *Program) compile() (faults []fault) {
	tree, f := parse(p.file, p.wrapped)
	if f != nil {
		return []fault{p.explain(*f)}
	}
	body, f := wrapper(tree)
	if f != nil {
		return []fault{*f}
	}
	found := takeSurvey(body)
	for _, u := range found.uses {
		if u.name == "agent" {
			p.calls = append(p.calls, u.node.(*ast.CallExpression))
		}
		if u.refusal == "" {
			p.optionCalls = append(p.optionCalls, u.node.(*ast.CallExpression))
		} else if len(faults) < maxProblems {
			faults = append(faults, fault{offsetOf(u.node), u.refusal})
		}
	}
	if len(faults) > 0 {
		return faults
	}
	if f := checkPatterns(found.patterns); f != nil {
		return []fault{*f}
	}
	if found.needsLowering {
		if p.lowered, f = lower(p.wrapped); f != nil {
			return []fault{*f}
		}
		if tree, f = parse(p.file, p.lowered.text); f != nil {
			return []fault{{p.wrappedOffset(f.offset), f.message}}
		}
	}
	code, err := goja.CompileAST(tree, true)
	if syntax, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok {
		return []fault{{p.wrappedOffset(syntax.Offset), "SyntaxError: " + syntax.Message}}
	} else if err != nil {
		return []fault{{0, err.Error()}}
	}
	p.Code = code
	return nil
}

// checkPatterns finds a bad regular expression before any agent is paid for. goja would only when it got there.
func checkPatterns(patterns []*ast.RegExpLiteral) *fault {
	if len(patterns) == 0 {
		return nil
	}
	js := goja.New()
	for _, literal := range patterns {
		if strings.ContainsAny(literal.Flags, "dv") {
			return &fault{offsetOf(literal), "SyntaxError: the regular expression flags d and v are not supported"}
		}
		_, err := js.New(js.Get("RegExp"), js.ToValue(literal.Pattern), js.ToValue(literal.Flags))
		if thrown, ok := errors.AsType[*goja.Exception](err); ok {
			return &fault{offsetOf(literal), thrown.Value().String()}
		}
	}
	return nil
}

// wrapper gives the function around the script, unless the script closed it early.
func wrapper(tree *ast.Program) (*ast.FunctionLiteral, *fault) {
	var first ast.Node = tree.Body[0].(*ast.ExpressionStatement).Expression
	if body, ok := first.(*ast.FunctionLiteral); ok && len(tree.Body) == 1 {
		return body, nil
	}
	for {
		if body, ok := first.(*ast.FunctionLiteral); ok {
			return nil, &fault{int(body.Body.RightBrace) - 1, "SyntaxError: Unexpected token }"}
		}
		var children []ast.Node
		eachChild(first, func(child ast.Node) { children = append(children, child) })
		first = children[0]
	}
}

// explain words a parser's fault for the script's author.
func (p *Program) explain(f fault) fault {
	at := max(0, min(f.offset, len(p.wrapped)))
	switch word := leadingWord(p.wrapped[at:]); {
	case word == "import":
		f.message = "a script cannot import: use workflow() to run another script, and agent() or exec() to reach files"
	case word == "export":
		f.message = "a script can only export `const meta`, as its first statement; the rest is a function body, which ends with `return`"
	case at > len(p.wrapped)-len(closing):
		f.message = "SyntaxError: Unexpected end of the script: check that its brackets and quotes are balanced"
	default:
		f.message = "SyntaxError: " + f.message
	}
	return f
}

func (p *Program) wrappedOffset(compiled int) int {
	if p.lowered == nil {
		return compiled
	}
	return p.lowered.origin(compiled)
}

// Locate places a message at the innermost frame that lies in the author's text, if any does.
func (p *Program) Locate(stack []goja.StackFrame, message string) *scriptv1.Problem {
	for _, frame := range stack {
		if offset, ok := p.frameOffset(frame); ok {
			return p.problem(offset, message)
		}
	}
	return &scriptv1.Problem{File: p.file, Message: message}
}

// Arguments gives the text of the call that a frame is in, from its parenthesis on; nothing if the author did not write it.
// It only counts parentheses, so one inside a string makes the text too short or too long.
func (p *Program) Arguments(frame goja.StackFrame) string {
	const most = 1 << 10
	offset, ok := p.frameOffset(frame)
	if !ok || offset >= len(p.text) {
		return ""
	}
	text, depth := p.text[offset:min(offset+most, len(p.text))], 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth <= 0 {
				return text[:i+1]
			}
		}
	}
	return text
}

// frameOffset is where a frame stands in the author's text.
func (p *Program) frameOffset(frame goja.StackFrame) (offset int, ok bool) {
	if p.lines == nil {
		if p.lowered != nil {
			p.lines = p.lowered.lines
		} else {
			p.lines = lineStarts(p.wrapped)
		}
	}
	at := frame.Position()
	if at.Filename != p.file || at.Line < 1 || at.Line > len(p.lines) {
		return 0, false
	}
	offset = p.wrappedOffset(p.lines[at.Line-1]+at.Column-1) - len(opening)
	return offset, offset >= 0
}
