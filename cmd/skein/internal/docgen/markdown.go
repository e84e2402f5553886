package main

import (
	"regexp"
	"strings"
)

func tableHead(titles ...string) string {
	return tableRow(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func tableRow(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return row + "\n"
}

// code gives a list of code spans.
func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

// codeInProse matches a code span, or else what should be one: a quoted rule, a flag, a name with a placeholder,
// a variable or a tool's name, a dotted key, and a path in the home folder, whose ~ could start a strikethrough.
var codeInProse = regexp.MustCompile("`[^`]+`|" + `\B'\w[^']*'\B|--\w[\w-]*|<\w+>[\w.]*|\b[A-Za-z]+_\w+|\b[a-z]\w+(\.\w\w+)+|~/[\w./]*\w`)

// prose turns a description that was written for a terminal or a comment into Markdown.
func prose(text string) string {
	return codeInProse.ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(match string) string {
		return code(strings.Trim(match, "`"))
	})
}
