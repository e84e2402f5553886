package script

import (
	"fmt"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// ReadMeta gives a script's `export const meta`, or nil if it has none. It runs
// nothing and does not look at the rest of the script. Its error is an *Error.
func ReadMeta(source *scriptv1.Source) (*scriptv1.Meta, error) {
	d, problem := newDocument(source)
	if problem != nil {
		return nil, &Error{problem}
	}
	meta, _, problem := readMeta(d)
	if problem != nil {
		return nil, &Error{problem}
	}
	return meta, nil
}

func readMeta(d document) (*scriptv1.Meta, header, *scriptv1.Problem) {
	h, problem := findHeader(d)
	if problem != nil || h.end == 0 {
		return nil, h, problem
	}
	// The parenthesis stands where the byte before the literal did.
	r := metaReader{document: d, base: h.literal - 1}
	tree, fault := parse(d.file, "("+d.text[h.literal:h.end]+")")
	if fault != nil {
		return nil, h, d.problem(r.base+fault.offset, "in meta: "+fault.message)
	}
	root := tree.Body[0].(*ast.ExpressionStatement).Expression
	r.requireLiteral(root)
	if r.fault != nil {
		return nil, h, r.fault
	}

	fields := r.object(root, "meta")
	meta := &scriptv1.Meta{
		Name:        r.required(root, fields, "meta", "name"),
		Description: r.required(root, fields, "meta", "description"),
		WhenToUse:   r.optional(fields, "meta", "whenToUse"),
		Phases:      r.phases(fields["phases"]),
	}
	if r.fault != nil {
		return nil, h, r.fault
	}
	return meta, h, nil
}

// metaReader keeps the first fault that it meets.
type metaReader struct {
	document
	base  int
	fault *scriptv1.Problem
}

func (r *metaReader) fail(at ast.Node, format string, args ...any) {
	if r.fault == nil {
		r.fault = r.problem(r.base+offsetOf(at), fmt.Sprintf(format, args...))
	}
}

func (r *metaReader) requireLiteral(node ast.Expression) {
	switch n := node.(type) {
	case nil, *ast.NumberLiteral, *ast.BooleanLiteral, *ast.NullLiteral:
	case *ast.ArrayLiteral:
		for _, element := range n.Value {
			r.requireLiteral(element)
		}
	case *ast.ObjectLiteral:
		for _, property := range n.Value {
			if _, value, ok := plainProperty(property); ok {
				r.requireLiteral(value)
			} else {
				r.fail(property, notLiteral)
			}
		}
	case *ast.UnaryExpression:
		if _, ok := n.Operand.(*ast.NumberLiteral); !ok || n.Operator != token.MINUS {
			r.fail(n, notLiteral)
		}
	default:
		if _, ok := literalString(n); !ok && !absent(n) {
			r.fail(n, notLiteral)
		}
	}
}

func (r *metaReader) object(node ast.Expression, path string) map[string]ast.Expression {
	if _, ok := node.(*ast.ObjectLiteral); !ok {
		r.fail(node, "%s must be an object", path)
	}
	return plainProperties(node)
}

func (r *metaReader) optional(fields map[string]ast.Expression, path, key string) string {
	if absent(fields[key]) {
		return ""
	}
	text, ok := literalString(fields[key])
	if !ok {
		r.fail(fields[key], "%s.%s must be a string", path, key)
	}
	return text
}

func (r *metaReader) required(owner ast.Node, fields map[string]ast.Expression, path, key string) string {
	text := r.optional(fields, path, key)
	if strings.TrimSpace(text) == "" {
		r.fail(owner, "%s needs a %s", path, key)
	}
	return text
}

func (r *metaReader) phases(node ast.Expression) (phases []*scriptv1.PhaseMeta) {
	if absent(node) {
		return nil
	}
	list, ok := node.(*ast.ArrayLiteral)
	if !ok {
		r.fail(node, "meta.phases must be an array of { title, detail? }")
		return nil
	}
	for i, element := range list.Value {
		if element == nil {
			continue
		}
		if title, ok := literalString(element); ok {
			phases = append(phases, &scriptv1.PhaseMeta{Title: title})
			continue
		}
		path := fmt.Sprintf("meta.phases[%d]", i)
		fields := r.object(element, path)
		phases = append(phases, &scriptv1.PhaseMeta{
			Title:  r.required(element, fields, path, "title"),
			Detail: r.optional(fields, path, "detail"),
		})
	}
	return phases
}
