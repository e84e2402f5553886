package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/schema"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// wrapperField holds an answer that is not a plain object, as a tool's parameters must be.
const wrapperField = "result"

// Schema is the shape of a structured answer, and the tool that takes one.
type Schema struct {
	*schema.Schema
	tool    model.Tool
	wrapped bool
}

// schemas is emptied when full, so that a long-lived server does not grow.
var schemas struct {
	sync.Mutex
	byText map[string]*Schema
	bytes  int
}

// CompileSchema compiles a JSON Schema, which may not refer to other documents.
func CompileSchema(text string) (*Schema, error) {
	const capacity = 1 << 20
	schemas.Lock()
	known := schemas.byText[text]
	schemas.Unlock()
	if known != nil {
		return known, nil
	}
	compiled, err := compileSchema(text)
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid: %w", err)
	}
	schemas.Lock()
	defer schemas.Unlock()
	if schemas.byText == nil || schemas.bytes > capacity {
		schemas.byText, schemas.bytes = map[string]*Schema{}, 0
	}
	schemas.byText[text], schemas.bytes = compiled, schemas.bytes+len(text)
	return compiled, nil
}

func compileSchema(text string) (*Schema, error) {
	compiled, err := schema.Compile(text)
	if err != nil {
		return nil, err
	}
	// Compile has found an object, so neither of these fails.
	var fields map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &fields)
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(text))

	parameters := compact.String()
	plainObject := string(fields["type"]) == `"object"` || fields["type"] == nil && fields["properties"] != nil
	combined := slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf", "enum", "not"}, func(k string) bool { return fields[k] != nil })
	wrapped := !plainObject || combined
	if wrapped {
		moved := `"$ref":"#/properties/` + wrapperField
		inner := strings.NewReplacer(`"$ref":"#/`, moved+`/`, `"$ref":"#"`, moved+`"`).Replace(parameters)
		parameters = fmt.Sprintf(`{"type":"object","properties":{%q:%s},"required":[%[1]q]}`, wrapperField, inner)
	} else if fields["type"] == nil {
		parameters = `{"type":"object",` + parameters[1:]
	}
	return &Schema{compiled, model.Tool{Name: answerTool, Description: answerDescription, Parameters: []byte(parameters)}, wrapped}, nil
}

// check returns the answer that a call's arguments hold. Its error is one line, for the model.
func (s *Schema) check(arguments string) (answer string, err error) {
	var wrapper map[string]json.RawMessage
	if s.wrapped && json.Unmarshal([]byte(arguments), &wrapper) == nil && len(wrapper) == 1 && wrapper[wrapperField] != nil {
		arguments = string(wrapper[wrapperField])
	}
	if answer, err = s.Check(arguments); err != nil {
		return "", fmt.Errorf("the answer %w", err)
	}
	return answer, nil
}

// isAnswer is false for every call of an agent that has no schema, where s is nil.
func (s *Schema) isAnswer(call *callState) bool {
	return s != nil && call.Name == answerTool
}

func (s *Schema) judgeAnswer(turn *step, call *agentv1.ToolCall) *agentv1.Message {
	if _, err := s.check(call.ArgumentsJson); err != nil {
		return errorResult(call, err.Error()+"\n"+invalidAnswer)
	}
	for i := range turn.calls {
		if other := &turn.calls[i]; !s.isAnswer(other) && other.result.GetIsError() {
			return errorResult(call, prematureAnswer)
		}
	}
	return toolResult(call, "Accepted.")
}

func (s *Schema) acceptedAnswer(turn *step) (answer string, ok bool) {
	for i := range turn.calls {
		if call := &turn.calls[i]; s.isAnswer(call) && !call.result.IsError {
			answer, err := s.check(call.ArgumentsJson)
			return answer, err == nil
		}
	}
	return "", false
}
