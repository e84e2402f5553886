package launch

import (
	"encoding/json"
	"fmt"
	"strings"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const maxChangedFiles = 20

// Clip keeps the first limit characters, and marks a cut with an ellipsis.
func Clip(text string, limit int) string {
	for offset := range text {
		if limit == 0 {
			return text[:offset] + "…"
		}
		limit--
	}
	return text
}

// Quote writes text as a JavaScript string.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// locate leads with the message, which is what a model must act on.
func locate(problem *scriptv1.Problem) string {
	text := problem.Message
	if problem.Line > 0 {
		text += fmt.Sprintf("\n  at %s:%d:%d", problem.File, problem.Line, problem.Column)
	}
	if excerpt := strings.TrimSpace(problem.Excerpt); excerpt != "" {
		text += "\n  " + Clip(excerpt, maxFailure)
	}
	return text
}

func outsideChanges(id string, files []string) string {
	names := strings.Join(files[:min(len(files), maxChangedFiles)], ", ")
	if more := len(files) - maxChangedFiles; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s was not resumed, because these files changed since it stopped: %s.\n"+
		"Its finished results may be out of date. Call again with one of:\n"+
		"- keep: true, to reuse them all;\n"+
		"- fresh: [labels], to run those agents again and reuse the rest;\n"+
		"- freshAll: true, to run every agent again.\n"+
		"If you cannot tell whether the changes matter, ask the user.", id, names)
}

// CodeBlock keeps a script's words from being read as Markdown.
func CodeBlock(lines ...string) string {
	text := strings.Join(lines, "\n")
	longest, current := 2, 0
	for _, r := range text {
		if current++; r != '`' {
			current = 0
		}
		longest = max(longest, current)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence
}
