package schema

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// places is a tree of locations in a JSON value, by key or index.
type places struct {
	here  bool
	below map[string]*places
}

func (p *places) add(location []string) {
	for _, step := range location {
		if p.below == nil {
			p.below = map[string]*places{}
		}
		if p.below[step] == nil {
			p.below[step] = &places{}
		}
		p = p.below[step]
	}
	p.here = true
}

// placesOfEncodedValues finds the strings that stand where the schema wants an array or an object.
func placesOfEncodedValues(err error) *places {
	found := &places{}
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		mismatch, ok := e.ErrorKind.(*kind.Type)
		if ok && mismatch.Got == "string" && (slices.Contains(mismatch.Want, "array") || slices.Contains(mismatch.Want, "object")) {
			found.add(e.InstanceLocation)
		}
		for _, cause := range e.Causes {
			walk(cause)
		}
	}
	if root, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		walk(root)
	}
	return found
}

// decodeAt replaces the strings at some places of valid JSON by the arrays and objects that they hold.
// It works on the text, since Go's maps would reorder keys.
func decodeAt(text string, at *places) string {
	if at.here {
		var inner string
		_ = json.Unmarshal([]byte(text), &inner) // validation found a string here
		inner = strings.TrimSpace(inner)
		if (strings.HasPrefix(inner, "[") || strings.HasPrefix(inner, "{")) && json.Valid([]byte(inner)) {
			return inner
		}
		return text
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	opening, _ := decoder.Token()
	if _, container := opening.(json.Delim); !container {
		return text
	}
	var out strings.Builder
	copied := 0
	for index := 0; decoder.More(); index++ {
		step := strconv.Itoa(index)
		if opening == json.Delim('{') {
			key, _ := decoder.Token()
			step, _ = key.(string)
		}
		var member json.RawMessage
		if decoder.Decode(&member) != nil {
			return text
		}
		if below := at.below[step]; below != nil {
			end := int(decoder.InputOffset())
			out.WriteString(text[copied : end-len(member)])
			out.WriteString(decodeAt(string(member), below))
			copied = end
		}
	}
	return out.String() + text[copied:]
}
