// Package schema checks the JSON that a model sends against the JSON Schema that it was to follow.
package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/skein/skein/pkg/plaintext"
)

const schemaURL = "skein:///schema"

// Schema is a compiled JSON Schema.
type Schema struct {
	compiled *jsonschema.Schema
}

// Compile compiles a JSON Schema, which may not refer to other documents.
func Compile(text string) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if _, ok := document.(map[string]any); !ok {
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
	return &Schema{compiled}, nil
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
		other := strings.TrimPrefix(load.URL, "skein:///")
		return fmt.Errorf("it refers to %s, and other documents are not loaded; move that part under $defs", other)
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

// Check returns a value that matches the schema, without spaces and with its keys in their order.
// An array or an object that came as JSON text is decoded where the schema wants one.
// The error is one line, and completes a sentence such as "the answer ...".
func (s *Schema) Check(text string) (string, error) {
	// Each round decodes one level of text inside text.
	const maxRounds = 4
	for round := 0; ; round++ {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return "", fmt.Errorf("is not valid JSON (%w); if the output limit cut it off, make it shorter", err)
		}
		if err = s.compiled.Validate(value); err == nil {
			return compact(text), nil
		}
		decoded := decodeAt(text, placesOfEncodedValues(err))
		if decoded == text || round == maxRounds {
			return "", errors.New("does not match the schema: " + listProblems(err))
		}
		text = decoded
	}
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
			problem := place + ": " + e.ErrorKind.LocalizedString(printer)
			problems = append(problems, plaintext.OneLine(plaintext.ClipBytes(problem, longest)))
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
