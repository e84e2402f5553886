package schema

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// basicKeywords are those that every provider knows.
var basicKeywords = []string{
	"type", "description", "properties", "required", "items", "enum", "anyOf", "minimum", "maximum", "minItems", "maxItems",
}

const anyType = `["string","number","boolean","object","array","null"]`

// fit rewrites one schema and those inside it.
func (f *fitter) fit(s object, depth int) object {
	if depth > maxDepth {
		s = nil
	}
	if reference := s.get("$ref"); reference != "" {
		switch {
		case f.dialect == Plain:
			return f.inline(s, reference, depth)
		case f.dialect == Typed:
			return object{{"$ref", f.rename(reference)}}
		case f.renaming:
			s = s.with("$ref", f.rename(reference))
		}
	}
	if f.dialect >= Typed {
		if parts := items(s.get("allOf")); len(parts) == 1 {
			return f.fit(s.without("allOf").over(parse(parts[0])), depth+1)
		} else if len(parts) > 1 {
			s = f.flatten(s, depth)
		}
		s = typed(s)
	}
	if f.dialect == Plain {
		s = plain(s)
	}
	if strings.Contains(s.get("type"), `"array"`) && !s.has("items") {
		if f.dialect == Typed && s.get("type") == anyType {
			return s // its items would be of any type too, without end
		}
		s = s.with("items", "{}")
	}
	return f.fitChildren(s, depth)
}

func (f *fitter) fitChildren(s object, depth int) object {
	one := func(text string) string {
		if f.dialect == Common && !strings.HasPrefix(text, "{") {
			return text
		}
		return f.fit(parse(text), depth+1).String()
	}
	s = slices.Clone(s)
	for i, m := range s {
		switch m.name {
		case "properties", "patternProperties", "$defs", "definitions":
			children := parse(m.value)
			for j := range children {
				children[j].value = one(children[j].value)
			}
			s[i].value = children.String()
		case "anyOf", "oneOf", "allOf", "prefixItems":
			children := items(m.value)
			for j := range children {
				children[j] = one(children[j])
			}
			s[i].value = array(children)
		case "items", "not", "if", "then", "else", "contains", "propertyNames":
			if tuple := items(m.value); tuple != nil {
				m.value = `{"anyOf":` + array(tuple) + `}`
			}
			s[i].value = one(m.value)
		case "additionalProperties":
			if len(parse(m.value)) > 0 {
				s[i].value = one(m.value)
			}
		}
	}
	return s
}

// inline puts a reference's target in its place. One that leads back into itself ends as a bare type.
func (f *fitter) inline(s object, reference string, depth int) object {
	target := parse(f.resolve(reference))
	if f.expansions++; slices.Contains(f.open, reference) || f.expansions > maxExpansions {
		target = target.only("type", "description")
	}
	f.open = append(f.open, reference)
	defer func() { f.open = f.open[:len(f.open)-1] }()
	return f.fit(s.without("$ref").over(target), depth+1)
}

// typed gives a schema a type, or else alternatives that each have their own.
func typed(s object) object {
	if value := s.get("const"); value != "" {
		s = s.without("const").with("enum", array([]string{value}))
	}
	if tuple := s.get("prefixItems"); tuple != "" {
		s = s.with("items", tuple)
	}
	s = s.without("prefixItems", "not", "if", "then", "else", "contains", "propertyNames", "$defs", "definitions")
	if choices := slices.Concat(items(s.get("anyOf")), items(s.get("oneOf"))); len(choices) > 0 {
		shared := s.without("anyOf", "oneOf", "description", "title", "default")
		for i, text := range choices {
			choice := parse(text).over(shared)
			if shared.has("properties") {
				choice = addProperties(choice, shared)
			}
			choices[i] = choice.String()
		}
		return s.only("description").with("anyOf", array(choices))
	}
	s = s.without("anyOf", "oneOf")
	if s.has("required") {
		properties := parse(s.get("properties"))
		undefined := func(name string) bool { return !properties.has(gjson.Parse(name).Str) }
		s = s.with("required", array(slices.DeleteFunc(items(s.get("required")), undefined)))
	}
	if s.has("type") {
		return s
	}
	return s.with("type", impliedType(s))
}

func impliedType(s object) string {
	var types []string
	for _, value := range gjson.Parse(s.get("enum")).Array() {
		if name := quote(typeOf(value)); !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	switch {
	case len(types) == 1:
		return types[0]
	case len(types) > 1:
		return array(types)
	case s.has("properties", "additionalProperties"):
		return `"object"`
	case s.has("items"):
		return `"array"`
	}
	return anyType
}

func typeOf(value gjson.Result) string {
	switch {
	case value.IsObject():
		return "object"
	case value.IsArray():
		return "array"
	case value.IsBool():
		return "boolean"
	}
	return strings.ToLower(value.Type.String())
}

// plain keeps the basic keywords, and the first of several types. Only strings may be enumerated.
func plain(s object) object {
	s = s.only(basicKeywords...)
	if types := slices.DeleteFunc(items(s.get("type")), func(name string) bool { return name == `"null"` }); len(types) > 0 {
		s = s.with("type", types[0])
	}
	if values := s.get("enum"); values != "" && slices.ContainsFunc(items(values), func(value string) bool { return value[0] != '"' }) {
		s = s.without("enum").described("One of " + values + ".")
	}
	return s
}
