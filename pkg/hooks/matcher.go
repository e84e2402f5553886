package hooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/skein/skein/pkg/rules"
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

// compileMatcher reads plain words as a list of whole names, so that Edit does not match NotebookEdit.
// Anything else is a JavaScript regular expression, which may match part of a name.
func compileMatcher(h *configv1.Hook) (func(name string) bool, error) {
	matcher := strings.TrimSpace(h.Matcher)
	if matcher == "" || matcher == "*" {
		return func(string) bool { return true }, nil
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-|, "
	if strings.Trim(matcher, plain) == "" {
		words := strings.FieldsFunc(matcher, func(r rune) bool { return r == '|' || r == ',' })
		return func(name string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return matchesWord(h.Dialect, strings.TrimSpace(word), name) })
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
	if dialect == configv1.Dialect_DIALECT_CLAUDE_CODE || word == "" {
		return word == name
	}
	tool, _ := rules.CanonicalTool(word)
	return tool == name || strings.Contains(name, word)
}
