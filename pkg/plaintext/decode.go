package plaintext

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads a user's file as UTF-8. A byte order mark names the encoding (UTF-8 or UTF-16) and is dropped.
// Without one the bytes pass unchanged. Protocols are UTF-8 by definition, and do not go through here.
func NewReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Decode is NewReader for a file that is in memory.
func Decode(file []byte) string {
	var text strings.Builder
	text.Grow(len(file))
	buffer := make([]byte, min(len(file)+1, 4096))
	_, _ = io.CopyBuffer(&text, NewReader(bytes.NewReader(file)), buffer) // the decoders replace what they cannot read
	return text.String()
}

// Check names the first line of decoded text that is not UTF-8 or holds a NUL, as a file in another encoding does.
func Check(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return nil
}
