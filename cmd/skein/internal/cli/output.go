package cli

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/plaintext"
)

// Print writes value to stdout under --json, and otherwise what describe writes.
func (a *App) Print(value any, describe func(w io.Writer)) error {
	if a.JSON {
		return PrintJSON(os.Stdout, value)
	}
	var text strings.Builder
	describe(&text)
	_, err := os.Stdout.WriteString(text.String())
	return err
}

// NewTable lines up what is separated by tabs, once it is flushed.
func NewTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// PrintJSON writes a protobuf message or any other value as one JSON document.
func PrintJSON(w io.Writer, value any) error {
	if message, ok := value.(proto.Message); ok {
		encoded, err := protojson.Marshal(message)
		if err != nil {
			return err
		}
		value = json.RawMessage(encoded)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Text makes words from a script, a model or a file safe for a terminal, keeping lines and tabs.
func Text(s string) string { return plaintext.Printable(s) }

// Line is Text on one line.
func Line(s string) string { return plaintext.OneLine(Text(s)) }

// Indent is Text with a prefix on each line after the first, so that no line can pass for one of Skein's own.
func Indent(s, prefix string) string {
	return strings.ReplaceAll(strings.TrimRight(Text(s), "\n"), "\n", "\n"+prefix)
}

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// PrintData writes a command's product to stdout: as Text on a terminal, and unchanged to a pipe or a file.
func PrintData(data string) error {
	if IsTerminal(os.Stdout) {
		data = Text(data)
	}
	_, err := os.Stdout.WriteString(data)
	if err == nil && !strings.HasSuffix(data, "\n") {
		_, err = os.Stdout.WriteString("\n")
	}
	return err
}
