package tools

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/pkg/rules"
)

type editArgs struct {
	FilePath   string `json:"file_path"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
}

func editTool() Tool {
	return Typed(rules.ToolEdit,
		"Replace text in a file. Read the file first: old_string must match it exactly, indentation included and line numbers left out, "+
			"and occur only once, so add neighbouring lines until it is unique.",
		`{"type": "object", "properties": {
			"file_path": {"type": "string"}, "old_string": {"type": "string"}, "new_string": {"type": "string"},
			"replace_all": {"type": "boolean", "description": "Replace every occurrence"}
		}, "required": ["file_path", "old_string", "new_string"]}`,
		func(env *Env, args editArgs) (*Call, error) {
			target, err := env.locateFile(args.FilePath)
			if err != nil {
				return nil, err
			}
			if args.Old, args.New = withLF(args.Old), withLF(args.New); args.Old == args.New {
				return nil, errors.New("old_string and new_string are the same")
			}
			apply := func(old string, _ bool) (string, string, error) {
				edited, outcome, err := args.apply(old)
				return edited, fmt.Sprintf("Edited %s: %s.", target, outcome), err
			}
			// In both dialects an empty old_string creates the file.
			return fileChange{
				env: env, target: target, tool: rules.ToolEdit, verb: "Changes", create: args.Old == "", apply: apply,
				request: args.describe,
			}.call(), nil
		})
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func (a editArgs) describe() string {
	which := "The call replaces this text once:\n"
	if a.ReplaceAll {
		which = "The call replaces every occurrence of this text:\n"
	}
	return which + PrefixLines("-", a.Old) + PrefixLines("+", a.New)
}

// PrefixLines makes one side of a diff.
func PrefixLines(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+prefix) + "\n"
}

// apply matches whatever the line endings are. Lines that it does not touch keep theirs, and new
// lines get the ending of the line that they replace.
func (a editArgs) apply(text string) (edited, outcome string, err error) {
	if a.Old == "" {
		if text != "" {
			return "", "", errors.New("old_string is empty but the file is not; use write_file to replace all of it")
		}
		return a.New, "the new text is all of it", nil
	}
	if !utf8.ValidString(text) && utf8.RuneCountInString(a.Old+a.New) < len(a.Old+a.New) {
		return "", "", errors.New("the file is not UTF-8, so old_string and new_string must be ASCII; " +
			"pick text without the other characters")
	}
	plain := withLF(text)
	count, first := strings.Count(plain, a.Old), strings.Index(plain, a.Old)
	switch {
	case count == 0 && strings.Contains(squeeze(plain), squeeze(a.Old)):
		return "", "", errors.New("old_string matches only if white space is ignored; read the lines again and copy their spaces and tabs")
	case count == 0:
		return "", "", errors.New("old_string is not in the file; read it again, as it may have changed")
	case !a.ReplaceAll && strings.Contains(plain[first+1:], a.Old):
		return "", "", fmt.Errorf("old_string occurs %d times; add neighbouring lines to pick one, or set replace_all", max(count, 2))
	case len(text)+count*(len(a.New)-len(a.Old)) > maxEditBytes:
		return "", "", fmt.Errorf("the file would be over the limit of %d MiB", maxEditBytes>>20)
	}
	outcome = fmt.Sprintf("%d replaced, from line %d", count, 1+strings.Count(plain[:first], "\n"))

	var out strings.Builder
	crlf, lineEnd := false, 0
	at := 0 // in text
	// skip moves past n bytes of plain.
	skip := func(n int) {
		for ; n > 0; n-- {
			if at++; text[at-1] == '\r' && at < len(text) && text[at] == '\n' {
				at++
			}
		}
	}
	for range count {
		before, after, _ := strings.Cut(plain, a.Old)
		start := at
		skip(len(before))
		out.WriteString(text[start:at])
		if at >= lineEnd {
			crlf, lineEnd = endingAt(text, at)
		}
		if crlf {
			out.WriteString(strings.ReplaceAll(a.New, "\n", "\r\n"))
		} else {
			out.WriteString(a.New)
		}
		skip(len(a.Old))
		plain = after
	}
	return out.String() + text[at:], outcome, nil
}

// endingAt tells how the line at that offset ends, and where. An unfinished last line counts as
// ending like the one before it.
func endingAt(text string, at int) (crlf bool, end int) {
	newline := strings.IndexByte(text[at:], '\n')
	if end = at + newline + 1; newline < 0 {
		return strings.HasSuffix(text[:strings.LastIndexByte(text, '\n')+1], "\r\n"), len(text)
	}
	return strings.HasSuffix(text[:end], "\r\n"), end
}

func squeeze(text string) string {
	return strings.NewReplacer(" ", "", "\t", "", "\n", "").Replace(text)
}
