// Package schema fits a tool's JSON Schema to what a provider accepts. A fitted schema only guides
// the model, and may allow more than the original: arguments are still checked against that.
package schema

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Dialect is how much of JSON Schema a provider takes. Each is narrower than the one before.
type Dialect int

const (
	// Common is what Anthropic and OpenAI want: a plain object at the top, and items in every array.
	Common Dialect = iota
	// Typed is Kimi's: a type on everything, none beside anyOf or $ref, and references only into #/$defs.
	Typed
	// Plain has no references, single types and the basic keywords.
	Plain
)

const (
	maxDepth = 64
	// maxExpansions bounds inlining, as references that fan out grow exponentially.
	maxExpansions = 500
)

// Fit rewrites a schema in a dialect. A missing schema becomes that of an empty object.
func Fit(schema json.RawMessage, dialect Dialect) json.RawMessage {
	f := &fitter{dialect: dialect, source: "{}"}
	if json.Valid(schema) {
		f.source = string(schema)
	}
	top := f.flatten(parse(f.source), 0)
	reshaped := parse(f.source).has(topLevelTrouble...)
	// References by path would break in a reshaped schema, so their targets get names.
	f.renaming = dialect == Typed || dialect == Common && reshaped
	if f.renaming {
		top = top.without("$defs", "definitions", "$id", "$schema")
	}
	top = f.fit(top, 0)
	if defs := f.definitions(); len(defs) > 0 {
		top = top.with("$defs", defs.String())
	}
	return json.RawMessage(top.String())
}

type fitter struct {
	dialect Dialect
	source  string

	renaming bool
	// targets are the references met so far, each with its name under $defs.
	targets []member
	// open are the references being inlined.
	open       []string
	expansions int
}

var topLevelTrouble = []string{"anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const", "if", "then", "else"}

// flatten turns alternatives into one object that has the properties of all.
func (f *fitter) flatten(s object, depth int) object {
	flat := s.without(topLevelTrouble...).with("type", `"object"`)
	if !flat.has("properties") {
		flat = flat.with("properties", "{}")
	}
	if depth > maxDepth || f.expansions > maxExpansions {
		return flat
	}
	parts := items(s.get("allOf"))
	if s.has("$ref") {
		f.expansions++
		parts = append(parts, f.resolve(s.get("$ref")))
	}
	for _, text := range parts {
		part := f.flatten(parse(text), depth+1)
		flat = require(addProperties(flat, part), items(part.get("required"))).over(part.only("description"))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var choices []object
		for _, text := range items(s.get(keyword)) {
			choices = append(choices, f.flatten(parse(text), depth+1))
		}
		flat = addChoices(flat, choices)
	}
	return flat
}

// addChoices requires what every choice does, and says the rest in words.
func addChoices(flat object, choices []object) object {
	if len(choices) == 0 {
		return flat
	}
	common := items(choices[0].get("required"))
	var sets []string
	for _, choice := range choices {
		required := items(choice.get("required"))
		flat = addProperties(flat, choice)
		common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(required, name) })
		sets = append(sets, array(required))
	}
	if sets = slices.Compact(sets); len(sets) > 1 && !slices.Contains(sets, "[]") {
		flat = flat.described("Give one of these sets of properties: " + strings.Join(sets, " or ") + ".")
	}
	return require(flat, common)
}

// addProperties lets a property that two schemas define differently be either.
func addProperties(flat, other object) object {
	properties := parse(flat.get("properties"))
	for _, m := range parse(other.get("properties")) {
		known := properties.get(m.name)
		choices := []string{known}
		if merged := parse(known); len(merged) == 1 && merged.has("anyOf") {
			choices = items(merged.get("anyOf"))
		}
		switch {
		case known == "":
			properties = append(properties, m)
		case !slices.Contains(choices, m.value) && len(parse(m.value)) > 0:
			properties = properties.with(m.name, `{"anyOf":`+array(append(choices, m.value))+`}`)
		}
	}
	return flat.with("properties", properties.String())
}

func require(s object, names []string) object {
	required := items(s.get("required"))
	for _, name := range names {
		if !slices.Contains(required, name) {
			required = append(required, name)
		}
	}
	if len(required) == 0 {
		return s
	}
	return s.with("required", array(required))
}

// resolve follows a quoted JSON pointer into the source. What it cannot find allows anything.
func (f *fitter) resolve(reference string) string {
	pointer, local := strings.CutPrefix(gjson.Parse(reference).Str, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return "{}"
	}
	target := gjson.Parse(f.source)
	for _, step := range strings.Split(pointer, "/")[1:] {
		target = target.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
	}
	if !target.IsObject() {
		return "{}"
	}
	return parse(target.Raw).without("$defs", "definitions", "$id", "$schema").String()
}

// rename returns a reference into $defs that stands for the given one.
func (f *fitter) rename(reference string) string {
	name := object(f.targets).get(reference)
	if name == "" {
		pointer := gjson.Parse(reference).Str
		name = strings.Map(nameCharacter, pointer[strings.LastIndexAny(pointer, "/#")+1:])
		if name == "" || slices.ContainsFunc(f.targets, func(m member) bool { return m.value == name }) {
			name += "_" + strconv.Itoa(len(f.targets))
		}
		f.targets = append(f.targets, member{reference, name})
	}
	return fmt.Sprintf(`"#/$defs/%s"`, name)
}

func nameCharacter(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return r
	}
	return -1
}

// definitions fits the target of each renamed reference, which may bring up more.
func (f *fitter) definitions() (defs object) {
	for i := 0; i < len(f.targets); i++ {
		target := f.targets[i]
		defs = append(defs, member{target.value, f.fit(parse(f.resolve(target.name)), 1).String()})
	}
	return defs
}
