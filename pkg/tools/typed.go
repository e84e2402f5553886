package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/model"
)

// Typed makes a tool whose arguments are decoded into Args, a struct with json tags. parameters is
// its JSON Schema. Required members are checked, null counts as absent, and a top-level member that
// a model sent in the wrong wrapping ("10" for 10, an array inside a string) is unwrapped.
func Typed[Args any](name, description, parameters string, prepare func(*Env, Args) (*Call, error)) Tool {
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(parameters)); err != nil {
		panic(fmt.Sprintf("the parameters of %s: %v", name, err))
	}
	return &typed[Args]{
		definition: model.Tool{Name: name, Description: description, Parameters: compact.Bytes()},
		prepare:    prepare,
		outline: sync.OnceValue(func() (o outline) {
			_ = json.Unmarshal(compact.Bytes(), &o) // what does not fit the outline is left unchecked
			return o
		}),
	}
}

type typed[Args any] struct {
	definition model.Tool
	prepare    func(*Env, Args) (*Call, error)
	outline    func() outline
}

// outline is the top level of a schema.
type outline struct {
	Required   []string
	Properties map[string]struct{ Type any }
}

func (t *typed[Args]) Definition() model.Tool { return t.definition }

func (t *typed[Args]) Prepare(env *Env, argumentsJSON string) (*Call, error) {
	members, err := Arguments(argumentsJSON)
	if err != nil {
		return nil, err
	}
	outline := t.outline()
	for name, value := range members {
		if members[name] = rewrap(value, outline.Properties[name].Type); string(members[name]) == "null" {
			delete(members, name)
		}
	}
	for _, name := range outline.Required {
		if _, ok := members[name]; !ok {
			return nil, fmt.Errorf("%s is required", name)
		}
	}
	repaired, err := json.Marshal(members)
	if err != nil {
		return nil, err
	}
	var args Args
	if err := json.Unmarshal(repaired, &args); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s has the wrong type: got %s; see the tool's parameters", mismatch.Field, mismatch.Value)
		}
		return nil, err
	}
	return t.prepare(env, args)
}

// Arguments splits a call's arguments into their members. No text at all means none.
func Arguments(argumentsJSON string) (map[string]json.RawMessage, error) {
	members := map[string]json.RawMessage{}
	if text := strings.TrimSpace(argumentsJSON); text != "" && text != "null" {
		if err := json.Unmarshal([]byte(text), &members); err != nil {
			return nil, errors.New("the arguments must be one JSON object")
		}
	}
	return members, nil
}

// rewrap converts a value to the schema's type where only one reading is possible.
func rewrap(value json.RawMessage, want any) json.RawMessage {
	if want == nil || want == "string" {
		return value
	}
	text := string(value)
	if value[0] == '"' {
		_ = json.Unmarshal(value, &text) // it has just been parsed
		text = strings.TrimSpace(text)
	}
	switch want {
	case "integer", "number", "boolean":
		if text == "" {
			return json.RawMessage("null")
		}
		text = strings.ToLower(text)
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			text = strconv.FormatFloat(number, 'f', -1, 64) // 10.0 is an integer too
		}
	case "array", "object":
	default:
		return value
	}
	if !json.Valid([]byte(text)) {
		return value
	}
	return json.RawMessage(text)
}
