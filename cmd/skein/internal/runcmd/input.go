package runcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
)

// The runner enforces this limit. It stands here so that an endless file is not read whole.
const maxArgsBytes = 16 << 20

// argsFlags are the ways to give a script its args.
type argsFlags struct {
	flags      *pflag.FlagSet
	json, text string
}

func (a *argsFlags) add(cmd *cobra.Command) {
	a.flags = cmd.Flags()
	a.flags.StringVar(&a.json, "args", "", "the script's args as `JSON`; @FILE reads a file, and - reads stdin")
	a.flags.StringVar(&a.text, "text", "", "the script's args as one `string`, taken as it is")
}

// read gives the args as JSON text, or nil if no flag gave any.
func (a *argsFlags) read() (*string, error) {
	switch {
	case a.literal() && a.flags.Changed("args"):
		return nil, cli.Usagef("give --args or --text, not both")
	case !utf8.ValidString(a.text + a.json):
		return nil, cli.Usagef("the args are not valid UTF-8")
	case a.literal():
		encoded, err := json.Marshal(a.text)
		return new(string(encoded)), err
	case !a.flags.Changed("args"):
		return nil, nil
	}
	text := a.json
	if file, named := strings.CutPrefix(text, "@"); named || text == "-" {
		var err error
		if text, err = readText(file, maxArgsBytes); err != nil {
			return nil, cli.Usagef("--args: %w", err)
		}
	}
	if syntax, bad := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); bad {
		line := 1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
		return nil, cli.Usagef("--args is not valid JSON (line %d: %w); pass plain text with --text", line, syntax)
	}
	return &text, nil
}

func (a *argsFlags) literal() bool { return a.flags.Changed("text") }

// readText reads a file, or stdin for "-".
func readText(name string, limit int64) (string, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return "", err
		}
		defer file.Close()
	}
	var text bytes.Buffer
	if _, err := text.ReadFrom(io.LimitReader(plaintext.NewReader(file), limit+1)); err != nil {
		return "", err
	}
	switch {
	case int64(text.Len()) > limit:
		return "", fmt.Errorf("%s is over the limit of %d MiB", file.Name(), limit>>20)
	case !utf8.Valid(text.Bytes()):
		return "", fmt.Errorf("%s is not valid UTF-8", file.Name())
	}
	return text.String(), nil
}
