// Package frontmatter reads the header of an agent, skill, command or rules file. Real headers are often not valid YAML,
// most often for a colon in the description, so each field is read by itself and falls back to its plain text.
package frontmatter

import (
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/skein/skein/pkg/plaintext"
)

// ErrNone is the error for text that does not open with a header.
var ErrNone = errors.New("it does not start with a --- line and a header")

// Header maps a field's folded name to what follows its colon.
type Header map[string]string

// fold makes disallowedTools, disallowed-tools and disallowed_tools one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Parse splits a file into its header and its trimmed body.
func Parse(text string) (Header, string, error) {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	line, text, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if !isFence(line) {
		return nil, "", ErrNone
	}
	header := Header{}
	field, start, at, inExample := "", 0, 0, false
	for line := range strings.Lines(text) {
		name, valueAt := fieldOf(line)
		if isFence(line) || name != "" && !inExample {
			header[field] = text[start:at]
			field, start = name, at+valueAt
		}
		if at += len(line); isFence(line) {
			delete(header, "")
			return header, strings.TrimSpace(text[at:]), nil
		}
		// Claude Code's descriptions quote dialogues, whose lines look like fields.
		if opens, closes := strings.LastIndex(line, "<example>"), strings.LastIndex(line, "</example>"); opens != closes {
			inExample = opens > closes && closesExample(text[at:])
		}
	}
	return nil, "", errors.New("its header has no closing --- line")
}

// closesExample looks no further than the next example or the header's end, so an unclosed tag hides no field.
func closesExample(rest string) bool {
	for line := range strings.Lines(rest) {
		if closes := strings.Contains(line, "</example>"); closes || isFence(line) || strings.Contains(line, "<example>") {
			return closes
		}
	}
	return false
}

func isFence(line string) bool { return strings.TrimRightFunc(line, unicode.IsSpace) == "---" }

func fieldOf(line string) (name string, valueAt int) {
	before, _, ok := strings.Cut(line, ":")
	name = strings.Trim(strings.TrimRight(before, " \t"), `"'`)
	isForeign := func(r rune) bool { return r != '-' && r != '_' && !unicode.IsLetter(r) }
	isName := name != "" && name[0] != '-' && !strings.ContainsFunc(name, isForeign)
	if !ok || !isName {
		return "", 0
	}
	return fold(name), len(before) + 1
}

// Has reports whether a field has a value.
func (h Header) Has(name string) bool { return strings.TrimSpace(h[fold(name)]) != "" }

// Prose is a field of free text, in which a # is a character like any other.
func (h Header) Prose(name string) string {
	raw := h[fold(name)]
	if trimmed := strings.TrimSpace(raw); trimmed != "" && strings.ContainsAny(trimmed[:1], `"'|>`) {
		var text string
		if decode(raw, &text) {
			return strings.TrimSpace(text)
		}
	}
	return plaintext.OneLine(raw)
}

// Word is a field that holds a name or a switch.
func (h Header) Word(name string) string {
	return strings.Trim(plaintext.OneLine(uncommented(h[fold(name)])), `"'`)
}

// Switch is a boolean field, or fallback.
func (h Header) Switch(name string, fallback bool) bool {
	switch strings.ToLower(h.Word(name)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	return fallback
}

// List is a field that holds tools or rules: a YAML list, or words between commas or spaces.
// It is nil for a field with no value, and empty for [].
func (h Header) List(name string) []string { return h.items(name, '(', ')') }

// Patterns is List for file patterns, in which a comma between braces separates nothing.
func (h Header) Patterns(name string) []string { return h.items(name, '{', '}') }

// Data is a field that holds nested YAML, such as hooks. It is nil for a field with no value.
func (h Header) Data(name string) (any, error) {
	var field struct{ Value any }
	err := yaml.Unmarshal([]byte("value: "+h[fold(name)]), &field)
	return field.Value, err
}

// Named reports whether the header has the field at all, with a value or without.
func (h Header) Named(name string) bool {
	_, named := h[fold(name)]
	return named
}

func (h Header) items(name string, opening, closing rune) []string {
	raw := strings.TrimSpace(uncommented(h[fold(name)]))
	if raw == "" || raw == "null" || raw == "~" {
		return nil
	}
	if strings.HasPrefix(raw, "[") {
		raw = strings.TrimSuffix(raw[1:], "]")
	}
	items, depth := []string{}, 0
	for item := range strings.FieldsFuncSeq(raw, func(r rune) bool {
		switch r {
		case opening:
			depth++
		case closing:
			depth = max(depth-1, 0)
		}
		return depth == 0 && (r == ',' || unicode.IsSpace(r))
	}) {
		if item = strings.Trim(item, `"'`); strings.Trim(item, "-|>") != "" {
			items = append(items, item)
		}
	}
	return items
}

func uncommented(raw string) string {
	var kept strings.Builder
	for line := range strings.Lines(raw) {
		line, _, _ = strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
		kept.WriteString(line)
	}
	return kept.String()
}

func decode(raw string, text *string) bool {
	field := struct {
		Value *string `yaml:"value"`
	}{text}
	return yaml.Unmarshal([]byte("value: "+raw), &field) == nil
}
