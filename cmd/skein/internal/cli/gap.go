package cli

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"iter"
	"os"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/jsonstream"
)

// A Fill writes one JSON value. Its lines after the first begin with indent.
type Fill func(w io.Writer, indent string) error

// Gap stands in a value for a part that is too large to encode with the rest. It is random, so that no data can pass for it.
var Gap = sync.OnceValue(func() json.RawMessage { return json.RawMessage(`"` + rand.Text() + `"`) })

// WithGaps writes a value as PrintJSON does, but for the last newline, and has fills write its gaps, in their order.
func WithGaps(value any, fills ...Fill) Fill {
	return func(w io.Writer, indent string) error {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent(indent, "  ")
		if err := encoder.Encode(value); err != nil {
			return err
		}
		rest := bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
		for _, fill := range fills {
			var before []byte
			before, rest, _ = bytes.Cut(rest, Gap())
			line := before[bytes.LastIndexByte(before, '\n')+1:]
			if _, err := w.Write(before); err != nil {
				return err
			}
			if err := fill(w, string(line[:len(line)-len(bytes.TrimLeft(line, " "))])); err != nil {
				return err
			}
		}
		_, err := w.Write(rest)
		return err
	}
}

// TextGap is Gap for a field that is a string.
func TextGap() string { return strings.Trim(string(Gap()), `"`) }

// RawJSON writes JSON text, indented.
func RawJSON(text iter.Seq[string]) Fill {
	return func(w io.Writer, indent string) error { return WritePieces(w, jsonstream.Indent(text, indent)) }
}

// String writes a text as a JSON string.
func String(text iter.Seq[string]) Fill {
	return func(w io.Writer, _ string) error { return WritePieces(w, jsonstream.Quote(text)) }
}

// WritePieces writes a text that is too large to hold more than once.
func WritePieces(w io.Writer, text iter.Seq[string]) error {
	for piece := range text {
		if _, err := io.WriteString(w, piece); err != nil {
			return err
		}
	}
	return nil
}

// Array writes the elements that each hands over, and holds none of them.
func Array(each func(element func(Fill) error) error) Fill {
	return func(w io.Writer, indent string) error {
		opening, closing := "[", "[]"
		err := each(func(element Fill) error {
			if _, err := io.WriteString(w, opening+"\n  "+indent); err != nil {
				return err
			}
			opening, closing = ",", "\n"+indent+"]"
			return element(w, indent+"  ")
		})
		if err == nil {
			_, err = io.WriteString(w, closing)
		}
		return err
	}
}

// PrintFill writes one JSON document to stdout as it is made.
func PrintFill(document Fill) error {
	out := bufio.NewWriter(os.Stdout)
	if err := document(out, ""); err != nil {
		return err
	}
	_ = out.WriteByte('\n') // Flush reports a failure
	return out.Flush()
}
