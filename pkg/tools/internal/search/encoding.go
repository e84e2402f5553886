package search

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8BOM is the byte order mark as UTF-8.
const UTF8BOM = "\xef\xbb\xbf"

// SniffBytes is how much of a file IsBinary looks at.
const SniffBytes = 4096

// HasBOM reports whether a file starts with a byte order mark.
func HasBOM(start []byte) bool { return bytes.HasPrefix(start, []byte(UTF8BOM)) || IsUTF16(start) }

// IsUTF16 reports whether a file starts with the byte order mark of UTF-16.
func IsUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// WithoutBOM gives UTF-8 for text that starts with a byte order mark.
func WithoutBOM(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// IsBinary goes by a NUL near the start, as git does.
func IsBinary(start []byte) bool {
	return bytes.IndexByte(start[:min(len(start), SniffBytes)], 0) >= 0
}
