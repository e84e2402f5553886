package rules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skein/skein/pkg/plaintext"
)

// exactPrefix marks a shell rule that matches one whole command line and nothing else.
const exactPrefix = "exact:"

// rule is `Tool` or `Tool(spec)`.
type rule struct {
	text string
	tool string // canonical
	spec string // empty in a bare rule
	path pathPattern
}

func (r *rule) bare() bool { return r.spec == "" }

// Validate reports what is malformed in a rule, or in a list of them.
func Validate(list string) error {
	texts := Split(list)
	if len(texts) == 0 {
		return errors.New("the rule is empty")
	}
	for _, text := range texts {
		if _, err := parseRule(text); err != nil {
			return fmt.Errorf("rule %q: %w", text, err)
		}
	}
	return nil
}

// Split separates a list of rules, such as Decision.AllowRule, at the commas between them.
func Split(list string) []string {
	var texts []string
	depth, start := 0, 0
	add := func(end int) {
		if text := strings.TrimSpace(list[start:end]); text != "" {
			texts = append(texts, text)
		}
		start = end + 1
	}
	for i := 0; i < len(list); i++ {
		switch list[i] {
		case '\\':
			i++
		case '(':
			if depth++; depth == 1 && strings.HasPrefix(list[i+1:], exactPrefix) {
				i = len(list) // a command can hold anything, so this rule runs to the end
			}
		case ')':
			depth--
		case ',':
			if depth == 0 {
				add(i)
			}
		}
	}
	add(len(list))
	return texts
}

func parseRule(text string) (*rule, error) {
	name, spec, opened := strings.Cut(text, "(")
	spec, closed := strings.CutSuffix(spec, ")")
	if opened && !closed {
		return nil, errors.New("the closing parenthesis is missing")
	}
	tool, known := CanonicalTool(strings.TrimSpace(name))
	// Settings are shared with other products, whose tools may have any name.
	if !known && tool != "*" && !isPlain(tool, "_-.") {
		return nil, fmt.Errorf("%q is not a tool's name; write Tool or Tool(what)", tool)
	}
	r := &rule{text: text, tool: tool, spec: strings.TrimSpace(spec)}
	if r.bare() {
		return r, nil
	}
	switch {
	case isFileTool(tool):
		if !doublestar.ValidatePattern(r.spec) {
			return nil, errors.New("the path pattern is malformed")
		}
	case tool == ToolWorkflow:
		return r, validateWorkflowSpec(r.spec)
	case r.spec == "*":
		r.spec = ""
	case tool == ToolShell:
		if !strings.HasPrefix(r.spec, exactPrefix) {
			if prefix, ok := strings.CutSuffix(r.spec, ":*"); ok {
				r.spec = prefix + " *"
			}
			r.spec = plaintext.OneLine(r.spec)
		}
	case strings.HasPrefix(tool, MCPPrefix):
		return nil, fmt.Errorf("%s takes nothing in parentheses", name)
	}
	return r, nil
}

func isFileTool(tool string) bool {
	return tool == ToolRead || tool == ToolGlob || tool == ToolGrep || tool == ToolEdit || tool == ToolWrite
}

// covers reports whether the rule is about the tool. Read stands for all reading, Edit for all writing.
func (r *rule) covers(tool string) bool {
	return NamesTool(r.tool, tool) ||
		r.tool == ToolRead && (tool == ToolGlob || tool == ToolGrep) ||
		r.tool == ToolEdit && (tool == ToolWrite || tool == commandWrites)
}
