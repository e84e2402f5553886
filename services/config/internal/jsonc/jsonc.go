// Package jsonc reads and edits JSON files that may hold comments and trailing commas.
package jsonc

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
)

// maxDepth keeps a hostile file from exhausting the parser's stack.
const maxDepth = 100

// Document is a file's top-level object.
type Document struct {
	// Members holds nil, bool, json.Number, string, []any and map[string]any.
	Members map[string]any
	// Repeated has the dotted keys that appear twice in one object. The last one counts.
	Repeated []string
}

// Load reads a file. Its errors name the file and the line.
func Load(path string) (Document, error) {
	text, err := files.Text(path)
	if err != nil {
		return Document{}, err
	}
	document, err := Parse(text)
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", path, err)
	}
	return document, nil
}

// LoadInto reads a file into a struct or a map, and leaves it alone if the file is missing.
func LoadInto(path string, target any) error {
	document, err := Load(path)
	if files.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	if err := Convert(document.Members, target); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Save replaces one of Skein's own files.
func Save(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return files.Replace(path, append(data, '\n'), 0o600)
}

// Convert fills target from a parsed value.
func Convert(value, target any) error {
	err := json.Unmarshal([]byte(plaintext.JSON(value)), target)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("it cannot be a JSON %s", mismatch.Value)
		}
		return fmt.Errorf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	return err
}

// Parse reads an object. Text with nothing but space and comments is an empty one.
func Parse(text string) (Document, error) {
	root, err := parse(text)
	if err != nil {
		return Document{}, err
	}
	var document Document
	document.Members = document.decode(root.Value, nil).(map[string]any)
	return document, nil
}

func parse(text string) (hujson.Value, error) {
	if !strings.HasSuffix(text, "\n") {
		text += "\n" // ends a final line comment
	}
	if line := tooDeep(text); line > 0 {
		return hujson.Value{}, fmt.Errorf("line %d: nested more than %d deep", line, maxDepth)
	}
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		if empty, emptyErr := hujson.Parse([]byte(text + "{}\n")); emptyErr == nil && empty.StartOffset == len(text) {
			return empty, nil
		}
		// An invalid literal may be a key that lacks its quotes.
		message, _, isLiteral := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal")
		if isLiteral {
			message += `expected a JSON value; text goes in double quotes, with \\ for a backslash`
		}
		return hujson.Value{}, errors.New(message)
	}
	if root.Value.Kind() != '{' {
		return hujson.Value{}, fmt.Errorf("line %d: expected an object, in { }", 1+strings.Count(text[:root.StartOffset], "\n"))
	}
	return root, nil
}

// tooDeep returns the line on which brackets, outside strings and comments, pass maxDepth, or 0.
func tooDeep(text string) int {
	depth, until := 0, ""
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case until == `"` && rest[0] == '\\':
			i++
		case until != "":
			if strings.HasPrefix(rest, until) {
				i, until = i+len(until)-1, ""
			}
		case rest[0] == '"':
			until = `"`
		case strings.HasPrefix(rest, "//"):
			until = "\n"
		case strings.HasPrefix(rest, "/*"):
			i, until = i+1, "*/"
		case rest[0] == ']' || rest[0] == '}':
			depth--
		case rest[0] == '[' || rest[0] == '{':
			if depth++; depth > maxDepth {
				return 1 + strings.Count(text[:i], "\n")
			}
		}
	}
	return 0
}

func (d *Document) decode(value hujson.ValueTrimmed, path []string) any {
	switch value := value.(type) {
	case *hujson.Object:
		members := make(map[string]any, len(value.Members))
		for _, member := range value.Members {
			name := nameOf(member)
			path := append(path, name)
			if _, seen := members[name]; seen && len(d.Repeated) < maxRepeated {
				d.Repeated = append(d.Repeated, strings.Join(path, "."))
			}
			members[name] = d.decode(member.Value.Value, path)
		}
		return members
	case *hujson.Array:
		elements := make([]any, len(value.Elements))
		for i, element := range value.Elements {
			elements[i] = d.decode(element.Value, path)
		}
		return elements
	}
	switch literal := value.(hujson.Literal); literal.Kind() {
	case 't', 'f':
		return literal.Bool()
	case '0':
		return json.Number(literal)
	case '"':
		return literal.String()
	}
	return nil
}

const maxRepeated = 20

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }
