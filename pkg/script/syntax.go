package script

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
	"github.com/dop251/goja/token"

	"github.com/skein/skein/pkg/plaintext"
)

// fault is a problem at a byte offset of the text that was parsed.
type fault struct {
	offset  int
	message string
}

func parse(file, text string) (tree *ast.Program, f *fault) {
	defer func() {
		if cause := recover(); cause != nil {
			tree, f = nil, &fault{message: fmt.Sprintf("the JavaScript parser failed: %v", cause)}
		}
	}()
	// With source maps on, a comment in the script could make the parser open a file.
	tree, err := parser.ParseFile(nil, file, text, 0, parser.WithDisableSourceMaps)
	if list, ok := errors.AsType[parser.ErrorList](err); ok {
		return nil, &fault{list[0].Offset, list[0].Message}
	}
	return tree, nil
}

func offsetOf(node ast.Node) int { return int(node.Idx0()) - 1 }

// eachChild calls visit for the nodes directly under a node. goja has no
// walker, and reflection cannot miss a kind of node that a later version adds.
func eachChild(node ast.Node, visit func(ast.Node)) {
	eachNodeIn(reflect.ValueOf(node).Elem(), visit)
}

func eachNodeIn(v reflect.Value, visit func(ast.Node)) {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if v.IsNil() {
			return
		}
		if node, ok := v.Interface().(ast.Node); ok {
			visit(node)
		} else if v.Kind() == reflect.Interface || v.Elem().Type().PkgPath() == reflect.TypeFor[ast.Program]().PkgPath() {
			eachNodeIn(v.Elem(), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			eachNodeIn(v.Field(i), visit)
		}
	case reflect.Slice:
		// A function's list of hoisted variables repeats nodes of its body.
		if v.Type() != reflect.TypeFor[[]*ast.VariableDeclaration]() {
			for i := range v.Len() {
				eachNodeIn(v.Index(i), visit)
			}
		}
	}
}

// literalString folds strings, and templates without substitutions, joined by +.
func literalString(node ast.Expression) (string, bool) {
	var parts []string
	for todo := []ast.Expression{node}; len(todo) > 0; {
		last := len(todo) - 1
		node, todo = todo[last], todo[:last]
		switch n := node.(type) {
		case *ast.StringLiteral:
			parts = append(parts, n.Value.String())
		case *ast.TemplateLiteral:
			if n.Tag != nil || len(n.Elements) != 1 {
				return "", false
			}
			parts = append(parts, n.Elements[0].Parsed.String())
		case *ast.BinaryExpression:
			if n.Operator != token.PLUS {
				return "", false
			}
			todo = append(todo, n.Left, n.Right)
		default:
			return "", false
		}
	}
	slices.Reverse(parts)
	return plaintext.Valid(strings.Join(parts, "")), true
}

// absent reports whether a field is missing, null or undefined.
func absent(node ast.Expression) bool {
	_, null := node.(*ast.NullLiteral)
	return node == nil || null || isName(node, "undefined")
}

func isName(node ast.Expression, name string) bool {
	id, ok := node.(*ast.Identifier)
	return ok && string(id.Name) == name
}

// plainProperty takes `key: value` apart.
func plainProperty(property ast.Property) (key string, value ast.Expression, ok bool) {
	p, ok := property.(*ast.PropertyKeyed)
	if !ok || p.Computed || p.Kind != ast.PropertyKindValue {
		return "", nil, false
	}
	key, _ = literalString(p.Key)
	return key, p.Value, true
}

// plainProperties gives the `key: value` pairs of an object literal, and none for any other node.
func plainProperties(node ast.Expression) map[string]ast.Expression {
	fields := map[string]ast.Expression{}
	if object, ok := node.(*ast.ObjectLiteral); ok {
		for _, property := range object.Value {
			if key, value, ok := plainProperty(property); ok {
				fields[key] = value
			}
		}
	}
	return fields
}
