package hooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Validate reports what is malformed in a hook's matcher or condition.
func Validate(h *configv1.Hook) error {
	if h.Condition != "" {
		if err := rules.Validate(h.Condition); err != nil {
			return fmt.Errorf("its condition: %w", err)
		}
	}
	_, err := compileMatcher(h)
	return err
}

// Misspelled finds a tool's name in the wrong letter case, which in Claude Code's files matches nothing, and gives the right one.
func Misspelled(dialect configv1.Dialect, matcher string) (word, name string) {
	for _, word := range words(matcher) {
		tool, known := rules.CanonicalTool(word)
		if name := toolName(dialect, tool); known && dialect == claudeCode && word != name && strings.EqualFold(word, name) {
			// Only of Skein's own tools is the spelling known.
			if len(tools.SelectKnown(tools.Builtin(true), []string{tool}, nil)) > 0 {
				return word, name
			}
		}
	}
	return "", ""
}

func words(matcher string) []string {
	list := strings.FieldsFunc(matcher, func(r rune) bool { return r == '|' || r == ',' })
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

// compileMatcher reads plain words as a list of whole names, so that Edit does not match NotebookEdit.
// Anything else is a JavaScript regular expression, which may match part of a name.
func compileMatcher(h *configv1.Hook) (func(name string) bool, error) {
	matcher := strings.TrimSpace(h.Matcher)
	if matcher == "" || matcher == "*" {
		return func(string) bool { return true }, nil
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-|, "
	if strings.Trim(matcher, plain) == "" {
		names := words(matcher)
		return func(name string) bool {
			return slices.ContainsFunc(names, func(word string) bool { return matchesWord(h.Dialect, word, name) })
		}, nil
	}
	expression, err := regexp2.Compile(matcher, regexp2.ECMAScript)
	if err != nil {
		return func(string) bool { return false }, fmt.Errorf("its matcher is not a regular expression: %w", err)
	}
	expression.MatchTimeout = time.Second
	return func(name string) bool {
		matched, err := expression.MatchString(name)
		return matched || err != nil // in doubt, a guard runs
	}, nil
}

// matchesWord follows Qwen Code in taking any spelling of a tool's name, or a part of it.
func matchesWord(dialect configv1.Dialect, word, name string) bool {
	if dialect == claudeCode || word == "" {
		return word == name
	}
	tool, _ := rules.CanonicalTool(word)
	return tool == name || strings.Contains(name, word)
}
