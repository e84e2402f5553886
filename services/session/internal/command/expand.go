package command

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
)

const maxListing = 8000

// Split takes a prompt such as "/name the rest" apart.
func Split(prompt string) (name, rest string, ok bool) {
	line, ok := strings.CutPrefix(strings.TrimSpace(prompt), "/")
	if end := strings.IndexFunc(line, unicode.IsSpace); end >= 0 {
		return line[:end], strings.TrimSpace(line[end:]), ok
	}
	return line, "", ok
}

// LooksLikeName tells a mistyped command from a prompt that starts with a path, such as "/etc/hosts is wrong".
func LooksLikeName(name string) bool {
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_:.", r)
	}
	return !strings.ContainsFunc(name, foreign)
}

// argsJSON is the value that the rest of a command's line stands for, or empty for none.
func argsJSON(rest string) string {
	rest = strings.TrimSpace(rest)
	if rest == "" {
		return ""
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(rest)) == nil {
		return compact.String()
	}
	return plaintext.Quote(rest)
}

// Call gives the tool's parameters for a workflow's command that calls it directly.
func (c Command) Call(rest string, nameOnly bool) string {
	source := `"scriptPath":` + plaintext.Quote(c.Workflow.Path)
	if nameOnly {
		source = `"name":` + plaintext.Quote(c.Workflow.Name)
	}
	return "{" + source + labelled(`,"args":`, argsJSON(rest)) + "}"
}

// Expand gives the words that stand for a workflow. It goes
// by its own name, which is the one that the tool knows, whatever its command is called.
func (c Command) Expand(rest string) string {
	name := plaintext.Quote(c.Workflow.Name)
	paragraphs := []string{
		"Run the " + name + " workflow.", c.Workflow.Meta.GetDescription(), c.whenToUse(),
		"Invoke: Workflow({ name: " + name + labelled(", args: ", argsJSON(rest)) + " })",
	}
	return strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// Listing is the catalog that the model reads.
func (t *Table) Listing() string {
	listing := t.list(func(description string) string { return description })
	if utf8.RuneCountInString(listing) <= maxListing {
		return listing
	}
	return t.list(func(description string) string {
		first, _, _ := strings.Cut(description, "\n")
		return strings.TrimSpace(first)
	})
}

func (t *Table) list(shorten func(string) string) string {
	lines := []string{"<available_skills>"}
	for _, c := range t.ForModel {
		description := shorten(c.Description + labelled(" — ", c.whenToUse()))
		lines = append(lines, "<skill>", "<name>", launch.Escape(c.Name), "</name>",
			"<description>", launch.Escape(description), "</description>", "</skill>")
	}
	return strings.Join(append(lines, "</available_skills>"), "\n")
}
