package schema

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/plaintext"
)

// object is a JSON object whose members keep their order, which is the order in which a model writes them.
type object []member

// member has its value as JSON text.
type member struct{ name, value string }

// parse gives no members for anything but an object.
func parse(text string) (o object) {
	if value := gjson.Parse(text); value.IsObject() {
		value.ForEach(func(name, value gjson.Result) bool {
			o = append(o, member{name.Str, value.Raw})
			return true
		})
	}
	return o
}

// items gives nothing for anything but an array.
func items(text string) (list []string) {
	if value := gjson.Parse(text); value.IsArray() {
		for _, item := range value.Array() {
			list = append(list, item.Raw)
		}
	}
	return list
}

func array(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func quote(text string) string { return plaintext.JSON(text) }

func (o object) get(name string) string {
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		return o[i].value
	}
	return ""
}

func (o object) has(names ...string) bool {
	return slices.ContainsFunc(o, func(m member) bool { return slices.Contains(names, m.name) })
}

func (o object) with(name, value string) object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		o[i].value = value
		return o
	}
	return append(o, member{name, value})
}

func (o object) without(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return slices.Contains(names, m.name) })
}

func (o object) only(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return !slices.Contains(names, m.name) })
}

// over adds the members of base that o lacks.
func (o object) over(base object) object {
	for _, m := range o {
		base = base.with(m.name, m.value)
	}
	return base
}

// described appends a sentence to the description.
func (o object) described(sentence string) object {
	return o.with("description", quote(strings.TrimSpace(gjson.Parse(o.get("description")).Str+" "+sentence)))
}

func (o object) String() string {
	out := []byte("{")
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(gjson.AppendJSONString(out, m.name), ':'), m.value...)
	}
	return string(append(out, '}'))
}
