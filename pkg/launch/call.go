package launch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const maxSourceRefLength = 256

// call is a validated set of parameters, with exactly one source.
type call struct {
	script, scriptPath, name string
	// args is compact JSON, or empty for none.
	args       string
	background bool
	sourceRef  *runnerv1.SourceRef
	// reuse is nil if the call makes no choice.
	reuse *bool

	resumeID                string
	recheck, keep, freshAll bool
	fresh                   []string
}

// fields are a call's parameters by their exact names. A struct would also match other letter cases.
type fields map[string]json.RawMessage

func (g Gate) parse(argumentsJSON string) (call, error) {
	var given fields
	if err := json.Unmarshal([]byte(argumentsJSON), &given); err != nil {
		return call{}, errors.New("the parameters must be a JSON object")
	}
	// Some models fill in every parameter, and leave those that they do not mean blank.
	maps.DeleteFunc(given, func(key string, value json.RawMessage) bool {
		var text string
		return json.Unmarshal(value, &text) == nil && strings.TrimSpace(text) == "" && (key != "args" || text == "")
	})
	if err := g.checkLock(given); err != nil {
		return call{}, err
	}
	c, err := decode(given)
	if err != nil {
		return call{}, err
	}
	return c, g.validate(c)
}

func (g Gate) checkLock(given fields) error {
	if !g.NameOnly {
		return nil
	}
	var refused []string
	for _, field := range []string{"script", "scriptPath"} {
		if _, ok := given[field]; ok {
			refused = append(refused, "`"+field+"`")
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return fmt.Errorf("only named workflows may run here (tools.workflowNameOnly), so a call with %s is refused; "+
		"call Workflow({ name, args }) with the name of a saved or extension workflow", strings.Join(refused, " and "))
}

func decode(given fields) (call, error) {
	var c call
	var args json.RawMessage
	var sourceRef map[string]string
	const text, flag = "a string", "true or false"
	known := map[string]struct {
		target any
		kind   string
	}{
		"script": {&c.script, text}, "scriptPath": {&c.scriptPath, text}, "name": {&c.name, text},
		"args": {&args, "JSON"}, "run_in_background": {&c.background, flag},
		"sourceRef":       {&sourceRef, "an object with the strings id and revision"},
		"resumeFromRunId": {&c.resumeID, text}, "recheck": {&c.recheck, flag}, "keep": {&c.keep, flag},
		"fresh": {&c.fresh, "a list of labels"}, "freshAll": {&c.freshAll, flag}, "reuse": {&c.reuse, flag},
		// Models that know other runtimes send these, which change nothing.
		"description": {new(any), ""}, "title": {new(any), ""},
		// The digest that rules see is the file's own, whatever the caller says.
		"sha256": {new(any), ""},
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		field, ok := known[key]
		if !ok {
			// Ignoring a misspelt resumeFromRunId would pay for the whole run again.
			return call{}, fmt.Errorf("there is no parameter %q; a workflow's own inputs go inside `args`", key)
		}
		if json.Unmarshal(given[key], field.target) != nil && !unquoteInto(given[key], field.target) {
			return call{}, fmt.Errorf("`%s` must be %s", key, field.kind)
		}
	}
	if len(args) > 0 {
		var compact bytes.Buffer
		if err := json.Compact(&compact, args); err != nil {
			return call{}, err
		}
		c.args = plaintext.Valid(compact.String())
	}
	if sourceRef != nil {
		if len(sourceRef) > 2 {
			return call{}, errors.New("`sourceRef` takes only id and revision")
		}
		c.sourceRef = &runnerv1.SourceRef{Id: sourceRef["id"], Revision: sourceRef["revision"]}
	}
	return c, nil
}

// unquoteInto reads a value that a model wrapped in a string, such as "true".
func unquoteInto(value json.RawMessage, target any) bool {
	var inner string
	return json.Unmarshal(value, &inner) == nil && json.Unmarshal([]byte(inner), target) == nil
}

func (g Gate) validate(c call) error {
	sources := len(slices.DeleteFunc([]string{c.script, c.scriptPath, c.name}, func(s string) bool { return s == "" }))
	reuses := c.reuse != nil && *c.reuse
	switch {
	case sources == 0 && g.NameOnly:
		return errors.New("give the `name` of a saved or extension workflow")
	case sources != 1:
		return errors.New("give exactly one of `script`, `scriptPath` and `name`")
	case c.resumeID != "" && !isRunID(c.resumeID):
		return errors.New("`resumeFromRunId` must be a run's id: wf_ and hex digits")
	case c.resumeID == "" && (c.freshAll || len(c.fresh) > 0 && !reuses):
		return errors.New("`fresh` and `freshAll` need `resumeFromRunId`; `fresh` also works with `reuse`")
	case c.background && !g.Background:
		return errors.New("`run_in_background` works only in an interactive session; call again without it")
	}
	return CheckInputs(c.args, c.sourceRef)
}

func isRunID(id string) bool {
	digits, ok := strings.CutPrefix(id, "wf_")
	return ok && digits != "" && strings.Trim(digits, "0123456789abcdef") == ""
}

// CheckInputs is the validation that a host's launch shares with a model's. Either may be absent.
func CheckInputs(argsJSON string, ref *runnerv1.SourceRef) error {
	if argsJSON != "" && !json.Valid([]byte(argsJSON)) {
		return errors.New("`args` is not valid JSON")
	}
	if ref == nil {
		return nil
	}
	for _, part := range []string{ref.Id, ref.Revision} {
		if part == "" || utf8.RuneCountInString(part) > maxSourceRefLength ||
			part != strings.TrimSpace(part) || strings.ContainsFunc(part, unicode.IsControl) {
			return fmt.Errorf("`sourceRef` needs an id and a revision of 1 to %d characters, without outer spaces or control codes",
				maxSourceRefLength)
		}
	}
	return nil
}
