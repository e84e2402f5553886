package agent

import (
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// folders are an agent's working folder, and then the project's if that is another.
// Their paths count as placeholders, so that a reply serves any checkout or worktree.
type folders []string

// split yields the text in pieces, each with the index of the folder whose path follows it. The last has -1.
func (f folders) split(text string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		next := make([]int, len(f))
		for i, path := range f {
			next[i] = indexOfWhole(text, path, 0)
		}
		for from := 0; ; {
			at, which := len(text), -1
			for i, path := range f {
				if next[i] < from {
					next[i] = indexOfWhole(text, path, from)
				}
				// The working folder comes first, and so wins over a project that it lies in.
				if next[i] < at {
					at, which = next[i], i
				}
			}
			if !yield(text[from:at], which) || which < 0 {
				return
			}
			from = at + len(f[which])
		}
	}
}

// indexOfWhole finds a path or a word that is not part of another: /app is in "cd /app/src", but not in
// "/apple" or "/usr/app". It gives len(text) if there is none.
func indexOfWhole(text, path string, from int) int {
	for len(path) > len("/") {
		i := strings.Index(text[from:], path)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(path)
		continuesLeft := start > 0 && (isNameByte(text[start-1]) || text[start-1] == '.')
		// A full stop ends a sentence, unless more of a name follows it.
		rest := strings.TrimPrefix(text[end:], ".")
		continuesRight := rest != "" && isNameByte(rest[0])
		if !continuesLeft && !continuesRight {
			return start
		}
		from = start + 1
	}
	return len(text)
}

func isNameByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-' || b >= 0x80
}

// move makes the text's paths lead into other folders.
func (f folders) move(text string, to folders) string {
	var moved strings.Builder
	for piece, which := range f.split(text) {
		moved.WriteString(piece)
		if which >= 0 {
			moved.WriteString(to[min(which, len(to)-1)])
		}
	}
	return moved.String()
}

var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`) })

// moveInJSON is move for each string in JSON text, where a path may be spelled with escapes.
func (f folders) moveInJSON(text string, to folders) string {
	return jsonString().ReplaceAllStringFunc(text, func(literal string) string {
		var value string
		if json.Unmarshal([]byte(literal), &value) != nil {
			return literal
		}
		if moved := f.move(value, to); moved != value {
			return plaintext.Quote(moved)
		}
		return literal
	})
}

// moveMessage returns a copy of a message whose paths lead into other folders.
func (f folders) moveMessage(m *agentv1.Message, to folders) *agentv1.Message {
	m = proto.CloneOf(m)
	if slices.Equal(f, to) {
		return m
	}
	m.Text, m.Reasoning = f.move(m.Text, to), f.move(m.Reasoning, to)
	for _, call := range m.ToolCalls {
		call.ArgumentsJson = f.moveInJSON(call.ArgumentsJson, to)
	}
	// What a provider has signed cannot be edited, and would lead the model back to the old folder.
	if f.moveInJSON(m.ProviderJson, to) != m.ProviderJson {
		m.ProviderJson = ""
	}
	return m
}
