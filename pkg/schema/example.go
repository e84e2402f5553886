package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Example makes up a value, for dry runs. Lists get two items, so that a script's
// fan-outs show. It is valid unless the schema leans on negation or conditions.
func (s *Schema) Example() string {
	const variants = 4
	var first string
	for variant := range variants {
		maker := exampleMaker{budget: 10_000}
		text, _ := json.Marshal(maker.value(s.compiled, "answer", variant, 0))
		if value, err := jsonschema.UnmarshalJSON(strings.NewReader(string(text))); err == nil && s.compiled.Validate(value) == nil {
			return string(text)
		}
		first = cmp.Or(first, string(text))
	}
	return cmp.Or(first, "null")
}

// Past shallow, only what is required is made, so that recursive schemas end.
const shallow, deepest = 5, 40

// exampleMaker's budget is how many more values it may make.
type exampleMaker struct{ budget int }

// value makes the nth example of a schema; different n give different values where they can.
func (e *exampleMaker) value(schema *jsonschema.Schema, name string, n, depth int) any {
	if e.budget--; schema == nil || depth > deepest || e.budget < 0 {
		return nil
	}
	s := flatten(schema, n, depth)
	switch {
	case s.Const != nil:
		return *s.Const
	case s.Enum != nil && len(s.Enum.Values) > 0:
		return s.Enum.Values[n%len(s.Enum.Values)]
	}
	switch typeOf(s, depth) {
	case "object":
		return e.object(s, n, depth)
	case "array":
		return e.array(s, name, n, depth)
	case "integer":
		return exampleNumber(s, n, true)
	case "number":
		return exampleNumber(s, n, false)
	case "boolean":
		return n%2 == 0
	case "null":
		return nil
	default:
		return exampleString(s, name, n)
	}
}

// flatten merges a schema with those it refers to, and with one branch of each choice.
func flatten(schema *jsonschema.Schema, n, depth int) *jsonschema.Schema {
	const mostParts = 64
	s := *schema
	s.Properties = map[string]*jsonschema.Schema{}
	s.Required = nil
	for parts, i := []*jsonschema.Schema{schema}, 0; i < min(len(parts), mostParts); i++ {
		p := parts[i]
		s.Types, s.Const, s.Enum = cmp.Or(s.Types, p.Types), cmp.Or(s.Const, p.Const), cmp.Or(s.Enum, p.Enum)
		s.Minimum, s.ExclusiveMinimum = cmp.Or(s.Minimum, p.Minimum), cmp.Or(s.ExclusiveMinimum, p.ExclusiveMinimum)
		s.Maximum, s.ExclusiveMaximum = cmp.Or(s.Maximum, p.Maximum), cmp.Or(s.ExclusiveMaximum, p.ExclusiveMaximum)
		s.MinLength, s.MaxLength = cmp.Or(s.MinLength, p.MinLength), cmp.Or(s.MaxLength, p.MaxLength)
		s.MinItems, s.MaxItems = cmp.Or(s.MinItems, p.MinItems), cmp.Or(s.MaxItems, p.MaxItems)
		s.MultipleOf, s.Pattern, s.Format = cmp.Or(s.MultipleOf, p.MultipleOf), cmp.Or(s.Pattern, p.Pattern), cmp.Or(s.Format, p.Format)
		if p.Items != nil || p.Items2020 != nil || p.PrefixItems != nil {
			s.Items, s.Items2020, s.PrefixItems = p.Items, p.Items2020, p.PrefixItems
		}
		maps.Copy(s.Properties, p.Properties)
		s.Required = append(s.Required, p.Required...)

		parts = append(parts, p.AllOf...)
		if p.Ref != nil {
			parts = append(parts, p.Ref)
		}
		for _, choice := range [][]*jsonschema.Schema{p.AnyOf, p.OneOf} {
			if len(choice) > 0 {
				parts = append(parts, choice[(n+max(depth-shallow, 0))%len(choice)])
			}
		}
	}
	return &s
}

func typeOf(s *jsonschema.Schema, depth int) string {
	switch {
	case s.Types != nil && !s.Types.IsEmpty():
		types := s.Types.ToStrings()
		if depth > shallow && slices.Contains(types, "null") {
			return "null"
		}
		return types[len(types)-1] // null is listed first
	case len(s.Properties)+len(s.Required) > 0:
		return "object"
	case s.Items != nil || s.Items2020 != nil || s.PrefixItems != nil:
		return "array"
	default:
		return "string"
	}
}

func (e *exampleMaker) object(s *jsonschema.Schema, n, depth int) map[string]any {
	names := s.Required
	if depth <= shallow {
		names = append(names, slices.Sorted(maps.Keys(s.Properties))...)
	}
	object := map[string]any{}
	for _, name := range names {
		property := s.Properties[name]
		if property == nil {
			property, _ = s.AdditionalProperties.(*jsonschema.Schema)
		}
		if _, made := object[name]; !made && (property == nil || property.Bool == nil || *property.Bool) {
			object[name] = e.value(cmp.Or(property, &jsonschema.Schema{}), name, n, depth+1)
		}
	}
	return object
}

func (e *exampleMaker) array(s *jsonschema.Schema, name string, n, depth int) []any {
	tuple, rest := s.PrefixItems, s.Items2020
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		tuple = items
	}
	length := cmp.Or(len(tuple), 2)
	if depth > shallow {
		length = 0
	}
	list := []any{}
	for i := range clamp(length, s.MinItems, s.MaxItems) {
		if e.budget < 0 {
			break
		}
		item := cmp.Or(rest, &jsonschema.Schema{})
		if i < len(tuple) {
			item = tuple[i]
		}
		list = append(list, e.value(item, name, 2*n+i, depth+1))
	}
	return list
}

func clamp(n int, least, most *int) int {
	const longest = 1000
	if least != nil {
		n = max(n, min(*least, longest))
	}
	if most != nil {
		n = min(n, *most)
	}
	return n
}

func exampleNumber(s *jsonschema.Schema, n int, whole bool) float64 {
	float := func(r *big.Rat, absent float64) float64 {
		if r == nil {
			return absent
		}
		f, _ := r.Float64()
		return f
	}
	const far = 1e15
	low, high := float(cmp.Or(s.ExclusiveMinimum, s.Minimum), -far), float(cmp.Or(s.ExclusiveMaximum, s.Maximum), far)
	step := float(s.MultipleOf, 1)
	first, last := math.Ceil(low/step), math.Floor(high/step)
	if s.ExclusiveMinimum != nil && first*step == low {
		first++
	}
	if s.ExclusiveMaximum != nil && last*step == high {
		last--
	}
	if first > last && !whole {
		return (low + high) / 2
	}
	return min(max(first, 1)+float64(n), last) * step
}

func exampleString(s *jsonschema.Schema, name string, n int) string {
	if s.Pattern != nil {
		if tree, err := syntax.Parse(s.Pattern.String(), syntax.Perl); err == nil {
			return matching(tree, n)
		}
	}
	if s.Format != nil {
		formats := map[string]string{
			"date": "2000-01-01", "time": "00:00:00Z", "date-time": "2000-01-01T00:00:00Z", "email": "name@example.com",
			"uri": "https://example.com/", "hostname": "example.com", "uuid": "00000000-0000-4000-8000-000000000000",
		}
		if text, ok := formats[s.Format.Name]; ok {
			return text
		}
	}
	text := []rune(fmt.Sprintf("%s-%d", name, n+1))
	length := clamp(len(text), s.MinLength, s.MaxLength)
	return strings.Repeat("x", max(length-len(text), 0)) + string(text[max(len(text)-length, 0):])
}

// matching makes a short string that a pattern matches.
func matching(tree *syntax.Regexp, n int) string {
	switch tree.Op {
	case syntax.OpLiteral:
		return string(tree.Rune)
	case syntax.OpCharClass:
		for _, r := range "abcdefgh0123456789ABCDEFGH"[n%8:] {
			for bounds := range slices.Chunk(tree.Rune, 2) {
				if bounds[0] <= r && r <= bounds[1] {
					return string(r)
				}
			}
		}
		return string(tree.Rune[:min(len(tree.Rune), 1)])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return matching(tree.Sub[0], n)
	case syntax.OpRepeat:
		return strings.Repeat(matching(tree.Sub[0], n), tree.Min)
	case syntax.OpConcat:
		var text strings.Builder
		for _, part := range tree.Sub {
			text.WriteString(matching(part, n))
		}
		return text.String()
	default:
		return ""
	}
}
