// Package script reads, checks and compiles workflow scripts.
//
// ReadMeta and Inspect are safe on any input. Compile is not, and belongs in a subprocess.
package script

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/pkg/plaintext"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// MaxSize is the size of the largest script, in bytes.
const MaxSize = 4 << 20

// These keep a minified script's only line, or a vast token, out of a problem.
const (
	maxExcerpt = 1000
	maxMessage = 32 << 10
)

// Error is a fault in a script.
type Error struct{ Problem *scriptv1.Problem }

func (e *Error) Error() string { return Describe(e.Problem) }

// Describe gives a problem as "file:line:column: message", without the parts that it lacks.
func Describe(p *scriptv1.Problem) string {
	switch {
	case p.GetLine() > 0:
		return fmt.Sprintf("%s:%d:%d: %s", p.GetFile(), p.GetLine(), p.GetColumn(), p.GetMessage())
	case p.GetFile() != "":
		return p.GetFile() + ": " + p.GetMessage()
	}
	return p.GetMessage()
}

// document is a script as its author sees it: valid UTF-8, no byte order mark, and \n between lines.
type document struct {
	file string
	text string
}

func newDocument(source *scriptv1.Source) (document, *scriptv1.Problem) {
	d := document{file: plaintext.Valid(source.GetFile())}
	if size := len(source.GetText()); size > MaxSize {
		return d, &scriptv1.Problem{File: d.file, Message: fmt.Sprintf("the script is %d bytes long, and the limit is 4 MiB", size)}
	}
	text := plaintext.Valid(plaintext.Decode([]byte(source.GetText())))
	d.text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if strings.Contains(d.text[:min(len(d.text), 8)], "\x00") {
		return d, &scriptv1.Problem{File: d.file, Message: "the script is not UTF-8 text: save it as UTF-8"}
	}
	return d, nil
}

// problem locates a message at a byte offset.
func (d document) problem(offset int, message string) *scriptv1.Problem {
	offset = max(0, min(offset, len(strings.TrimRight(d.text, "\n"))))
	start := strings.LastIndexByte(d.text[:offset], '\n') + 1
	line, _, _ := strings.Cut(d.text[start:], "\n")
	if len(line) > maxExcerpt {
		line = ""
	}
	return &scriptv1.Problem{
		Message: plaintext.Valid(message[:min(len(message), maxMessage)]),
		File:    d.file,
		Line:    int32(strings.Count(d.text[:start], "\n") + 1),
		Column:  int32(utf8.RuneCountInString(d.text[start:offset]) + 1),
		Excerpt: line,
	}
}

// lineStarts gives the offset of each line as JavaScript tools count them:
// unlike editors, they also end a line at U+2028 and U+2029.
func lineStarts(text string) []int {
	starts := []int{0}
	for i, r := range text {
		if r == '\n' || r == '\u2028' || r == '\u2029' {
			starts = append(starts, i+utf8.RuneLen(r))
		}
	}
	return starts
}
