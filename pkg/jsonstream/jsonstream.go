// Package jsonstream turns JSON into what is printed, a piece at a time. Package encoding/json needs a value
// whole and makes several copies of it, which is too much for a result or a command's output of many megabytes.
//
// Pieces begin and end between characters, both those that it takes and those that it gives.
package jsonstream

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/pkg/plaintext"
)

// pieceBytes is about the size of the pieces that this package makes. One fits gRPC's buffer of 32 KiB, whose next size is 1 MiB.
const pieceBytes = 30 << 10

// Split cuts a text into pieces, and copies none of it.
func Split(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			end := min(pieceBytes, len(rest))
			for end < len(rest) && !utf8.RuneStart(rest[end]) {
				end++
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Quote gives a text as one JSON string.
func Quote(text iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(`"`) {
			return
		}
		for piece := range text {
			if quoted := plaintext.Quote(piece); !yield(quoted[1 : len(quoted)-1]) {
				return
			}
		}
		yield(`"`)
	}
}

// Unquote gives the text of the JSON string that source begins with. A part that is not valid JSON is given as it is.
func Unquote(source string) iter.Seq[string] {
	return func(yield func(string) bool) {
		rest, isString := strings.CutPrefix(source, `"`)
		for isString && rest != "" && rest[0] != '"' {
			end := endOfPiece(rest)
			piece := rest[:end]
			if strings.Contains(piece, `\`) {
				_ = json.Unmarshal([]byte(`"`+piece+`"`), &piece)
			}
			if rest = rest[end:]; !yield(piece) {
				return
			}
		}
	}
}

// endOfPiece finds the closing quote of a JSON string, or an earlier place that is inside no escape and no character.
func endOfPiece(body string) int {
	end := 0
	for end < len(body) && body[end] != '"' {
		rest := body[end:]
		// The second half of a surrogate pair, such as \ud83d\ude00, must stay with the first.
		mayEnd := end >= pieceBytes && utf8.RuneStart(rest[0]) && !strings.HasPrefix(rest, `\ud`) && !strings.HasPrefix(rest, `\uD`)
		switch {
		case mayEnd:
			return end
		case rest[0] != '\\':
			end++
		case strings.HasPrefix(rest, `\u`):
			end += len(`\u0000`)
		default:
			end += len(`\n`)
		}
	}
	return min(end, len(body))
}

// Indent is json.Indent with two spaces a level. It does not check the JSON, but lets no control character through.
func Indent(source iter.Seq[string], prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		in := indenter{prefix: prefix}
		for piece := range source {
			for i := range len(piece) {
				if len(in.out) >= pieceBytes && utf8.RuneStart(piece[i]) {
					if !yield(string(in.out)) {
						return
					}
					in.out = in.out[:0]
				}
				in.add(piece[i])
			}
		}
		yield(string(in.out))
	}
}

type indenter struct {
	prefix            string
	out               []byte
	depth             int
	inString, escaped bool
	// opened says that the last token opened an object or an array. An empty one stays on its line.
	opened bool
}

func (in *indenter) add(c byte) {
	switch {
	case in.inString && c < ' ':
		in.out = fmt.Appendf(in.out, `\u%04x`, c)
	case in.inString:
		in.out = append(in.out, c)
		in.inString, in.escaped = in.escaped || c != '"', !in.escaped && c == '\\'
	case c > ' ':
		in.addOutsideString(c)
	}
}

func (in *indenter) addOutsideString(c byte) {
	closes := c == '}' || c == ']'
	if closes {
		in.depth--
	}
	if in.opened != closes {
		in.newLine()
	}
	in.out = append(in.out, c)
	in.opened, in.inString = c == '{' || c == '[', c == '"'
	switch {
	case in.opened:
		in.depth++
	case c == ',':
		in.newLine()
	case c == ':':
		in.out = append(in.out, ' ')
	}
}

func (in *indenter) newLine() {
	const deepest = 1000 // as for a script's values; without a limit, a file of brackets would print the square of its size
	in.out = append(append(in.out, '\n'), in.prefix...)
	for range min(in.depth, deepest) {
		in.out = append(in.out, "  "...)
	}
}
