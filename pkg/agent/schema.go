package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
)

const (
	schemaURL = "skein:///schema"
	// wrapperField holds an answer that is not a plain object, as a tool's parameters must be.
	wrapperField = "result"
)

// Schema is the shape of a structured answer.
type Schema struct {
	compiled *jsonschema.Schema
	tool     model.Tool
	wrapped  bool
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
	schema := schemas.byText[text]
	schemas.Unlock()
	if schema != nil {
		return schema, nil
	}
	schema, err := compileSchema(text)
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid: %w", err)
	}
	schemas.Lock()
	defer schemas.Unlock()
	if schemas.byText == nil || schemas.bytes > capacity {
		schemas.byText, schemas.bytes = map[string]*Schema{}, 0
	}
	schemas.byText[text], schemas.bytes = schema, schemas.bytes+len(text)
	return schema, nil
}

func compileSchema(text string) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	fields, ok := document.(map[string]any)
	if !ok {
		return nil, errors.New("it must be an object")
	}
	compiled, err := compileDraft(document, jsonschema.Draft2020)
	if err != nil {
		// A schema seldom names its draft, and older ones write tuples differently.
		var older error
		if compiled, older = compileDraft(document, jsonschema.Draft7); older != nil {
			return nil, explainSchemaError(err)
		}
	}

	parameters := compact(text)
	plainObject := fields["type"] == "object" || fields["type"] == nil && fields["properties"] != nil
	wrapped := !plainObject || slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf", "enum", "not"}, func(k string) bool { return fields[k] != nil })
	if wrapped {
		moved := `"$ref":"#/properties/` + wrapperField
		inner := strings.NewReplacer(`"$ref":"#/`, moved+`/`, `"$ref":"#"`, moved+`"`).Replace(parameters)
		parameters = fmt.Sprintf(`{"type":"object","properties":{%q:%s},"required":[%[1]q]}`, wrapperField, inner)
	} else if fields["type"] == nil {
		parameters = `{"type":"object",` + parameters[1:]
	}
	return &Schema{compiled, model.Tool{Name: answerTool, Description: answerDescription, Parameters: []byte(parameters)}, wrapped}, nil
}

func compileDraft(document any, draft *jsonschema.Draft) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no scheme, so no file or address is ever read
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

func explainSchemaError(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return errors.New(listProblems(invalid.Err))
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %s, and other documents are not loaded; move that part under $defs", strings.TrimPrefix(load.URL, "skein:///"))
	}
	return errors.New(strings.ReplaceAll(err.Error(), schemaURL, ""))
}

// pattern has JavaScript's syntax, which scripts are written in. It backtracks, hence the time limit.
type pattern struct{ *regexp2.Regexp }

func compilePattern(source string) (jsonschema.Regexp, error) {
	compiled, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = time.Second
	return pattern{compiled}, nil
}

func (p pattern) MatchString(s string) bool {
	matched, err := p.Regexp.MatchString(s)
	return matched && err == nil
}

// check returns the answer that a call's arguments hold. Its error is one line, for the model.
func (s *Schema) check(arguments string) (answer string, err error) {
	var wrapper map[string]json.RawMessage
	if s.wrapped && json.Unmarshal([]byte(arguments), &wrapper) == nil && len(wrapper) == 1 && wrapper[wrapperField] != nil {
		arguments = string(wrapper[wrapperField])
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(arguments))
	if err != nil {
		return "", fmt.Errorf("the answer is not valid JSON (%w); if the output limit cut it off, make it shorter", err)
	}
	if err := s.compiled.Validate(value); err != nil {
		return "", errors.New("the answer does not match the schema: " + listProblems(err))
	}
	return compact(arguments), nil
}

// compact removes the spaces from valid JSON.
func compact(text string) string {
	var out bytes.Buffer
	_ = json.Compact(&out, []byte(text))
	return out.String()
}

// listProblems names each wrong field, on one line.
func listProblems(err error) string {
	const most, longest = 8, 300
	root, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	printer := message.NewPrinter(language.English)
	var problems []string
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		if _, badName := e.ErrorKind.(*kind.PropertyNames); badName || len(e.Causes) == 0 {
			place := "at " + cmp.Or(strings.Join(e.InstanceLocation, "."), "the top level")
			problems = append(problems, plaintext.OneLine(clip(place+": "+e.ErrorKind.LocalizedString(printer), longest)))
			return
		}
		for _, cause := range e.Causes {
			walk(cause)
		}
	}
	walk(root)
	slices.Sort(problems)
	if problems = slices.Compact(problems); len(problems) > most {
		problems = append(problems[:most], fmt.Sprintf("and %d more", len(problems)-most))
	}
	return strings.Join(problems, "; ")
}
