package script

import (
	"slices"

	"github.com/dop251/goja/ast"
)

// Why a script may not read the clock or draw random numbers.
const (
	ClockAdvice  = "a resume must replay the script exactly, so pass the time in args"
	RandomAdvice = "a resume must replay the script exactly, so vary by index or pass a seed in args"
)

// survey is what one walk over a script's syntax tree finds.
type survey struct {
	uses          []use
	patterns      []*ast.RegExpLiteral
	needsLowering bool
}

// use is a call through a name that is one of the globals we care about, unless the script shadows it.
type use struct {
	name    string
	scope   *scope
	node    ast.Node
	refusal string // empty for a function that takes options
}

type scope struct {
	outer    *scope
	function bool
	names    map[string]bool
}

func (s *scope) shadows(name string) bool {
	for ; s != nil; s = s.outer {
		if s.names[name] {
			return true
		}
	}
	return false
}

func (s *scope) nearestFunction() *scope {
	for !s.function {
		s = s.outer
	}
	return s
}

// declare records the names that a binding target, which may be a pattern, introduces.
func (s *scope) declare(target ast.Node) {
	switch n := target.(type) {
	case *ast.Identifier:
		if n == nil {
			return
		}
		if s.names == nil {
			s.names = map[string]bool{}
		}
		s.names[string(n.Name)] = true
	case *ast.PropertyShort:
		s.declare(&n.Name)
	case *ast.PropertyKeyed:
		s.declare(n.Value)
	case *ast.AssignExpression:
		s.declare(n.Left)
	case *ast.ArrayPattern, *ast.ObjectPattern:
		eachChild(n, s.declare)
	}
}

func takeSurvey(body *ast.FunctionLiteral) *survey {
	s := &survey{}
	s.walk(body, nil)
	// Only now, because a declaration may follow its use.
	s.uses = slices.DeleteFunc(s.uses, func(u use) bool { return u.scope.shadows(u.name) })
	return s
}

func (s *survey) walk(node ast.Node, in *scope) {
	switch n := node.(type) {
	case *ast.FunctionLiteral:
		in = &scope{outer: in, function: true}
		in.declare(n.Name)
		s.needsLowering = s.needsLowering || n.Async && n.Generator
	case *ast.ArrowFunctionLiteral, *ast.ClassStaticBlock:
		in = &scope{outer: in, function: true}
	case *ast.BlockStatement, *ast.ForStatement, *ast.ForInStatement, *ast.ForOfStatement, *ast.SwitchStatement:
		in = &scope{outer: in}
	case *ast.ClassLiteral:
		in = &scope{outer: in}
		in.declare(n.Name)
	case *ast.CatchStatement:
		in = &scope{outer: in}
		in.declare(n.Parameter)
	case *ast.FunctionDeclaration:
		in.declare(n.Function.Name)
	case *ast.ClassDeclaration:
		in.declare(n.Class.Name)
	case *ast.ParameterList:
		in.declare(n.Rest)
	case *ast.Binding:
		in.declare(n.Target)
	case *ast.ForDeclaration:
		in.declare(n.Target)
	case *ast.VariableStatement:
		for _, binding := range n.List {
			in.nearestFunction().declare(binding.Target)
		}
	case *ast.NewExpression:
		if len(n.ArgumentList) == 0 && isName(n.Callee, "Date") {
			s.uses = append(s.uses, use{"Date", in, n, "new Date() reads the clock: " + ClockAdvice})
		}
	case *ast.CallExpression:
		s.call(n, in)
	case *ast.RegExpLiteral:
		s.patterns = append(s.patterns, n)
	case *ast.OptionalChain:
		s.needsLowering = s.needsLowering || spreadsArguments(n.Expression)
	}
	eachChild(node, func(child ast.Node) { s.walk(child, in) })
}

func (s *survey) call(call *ast.CallExpression, in *scope) {
	callee := required(call.Callee)
	object, property := member(callee)
	function, _ := callee.(*ast.Identifier)
	switch {
	case function != nil && OptionsOf(string(function.Name)).Names != nil:
		s.uses = append(s.uses, use{string(function.Name), in, call, ""})
	case isName(callee, "Date"):
		s.uses = append(s.uses, use{"Date", in, call, "Date() reads the clock: " + ClockAdvice})
	case isName(object, "Date") && property == "now":
		s.uses = append(s.uses, use{"Date", in, call, "Date.now() reads the clock: " + ClockAdvice})
	case isName(object, "Math") && property == "random":
		s.uses = append(s.uses, use{"Math", in, call, "Math.random() is not available: " + RandomAdvice})
	}
}

// required drops the ?. that follows an expression.
func required(node ast.Expression) ast.Expression {
	if optional, ok := node.(*ast.Optional); ok {
		return optional.Expression
	}
	return node
}

// member takes `object.property` or `object['property']` apart.
func member(node ast.Expression) (object ast.Expression, property string) {
	switch n := node.(type) {
	case *ast.DotExpression:
		return required(n.Left), string(n.Identifier.Name)
	case *ast.PrivateDotExpression:
		return required(n.Left), ""
	case *ast.BracketExpression:
		property, _ = literalString(n.Member)
		return required(n.Left), property
	}
	return nil, ""
}

// spreadsArguments finds a?.f(...x), on which goja corrupts its stack when the chain is cut short.
func spreadsArguments(chain ast.Expression) bool {
	for chain != nil {
		call, ok := chain.(*ast.CallExpression)
		if !ok {
			chain, _ = member(chain)
			continue
		}
		for _, argument := range call.ArgumentList {
			if _, ok := argument.(*ast.SpreadElement); ok {
				return true
			}
		}
		chain = required(call.Callee)
	}
	return false
}
