// Package skilltext turns a skill or a command, with its arguments, into the text that a model reads.
package skilltext

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// inlineCommand is !`command` at the start of a word, or a block of code that opens with ```!.
var inlineCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?m)^```!\\s*\n((?s:.*?))\n```|(?:^|\\s)(!`[^`]+`)")
})

// placeholder is $ARGUMENTS, $ARGUMENTS[1], $1 or $name, perhaps after a backslash.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\?\$(?:ARGUMENTS\[(\d+)\]|(\w+))`) })

// Expand gives a skill's text with the arguments in their places, or else after it. Each inline command is replaced by
// what run gives for it; with a nil run it stays. Commands are found first, so an argument can never become one.
func Expand(skill *configv1.Skill, args string, run func(command string) string) string {
	a := &arguments{whole: args, words: split(args), names: skill.GetArgumentNames()}
	body := strings.ReplaceAll(skill.GetBody(), "${CLAUDE_SKILL_DIR}", skill.GetDirectory())
	var text strings.Builder
	if skill.GetDirectory() != "" {
		text.WriteString("The skill's files are in " + skill.GetDirectory() + "\n\n")
	}
	done := 0
	if run != nil && strings.Contains(body, "!") {
		for _, at := range inlineCommand().FindAllStringSubmatchIndex(body, -1) {
			start, command := at[0], ""
			if isBlock := at[2] >= 0; isBlock {
				command = body[at[2]:at[3]]
			} else {
				start, command = at[4], strings.Trim(body[at[4]+1:at[5]], "`")
			}
			text.WriteString(a.fill(body[done:start], false))
			text.WriteString(run(a.fill(command, true)))
			done = at[1]
		}
	}
	text.WriteString(a.fill(body[done:], false))
	if args != "" && !a.placed {
		text.WriteString("\n\nArguments: " + args)
	}
	return text.String()
}

type arguments struct {
	whole        string
	words, names []string
	// placed says that the text has a place for some argument.
	placed bool
}

// fill replaces the placeholders. Numbers start at $0, and one with no argument stays, as the $1 of a shell script should.
func (a *arguments) fill(text string, inCommand bool) string {
	if !strings.Contains(text, "$") {
		return text
	}
	var filled strings.Builder
	done := 0
	for _, at := range placeholder().FindAllStringSubmatchIndex(text, -1) {
		name := text[max(at[2], at[4]):max(at[3], at[5])]
		value, words, ok := a.lookUp(name)
		if !ok {
			continue
		}
		filled.WriteString(text[done:at[0]])
		switch done = at[1]; {
		case text[at[0]] == '\\' && inCommand:
			filled.WriteString(text[at[0]:at[1]]) // the shell takes the backslash away
			continue
		case text[at[0]] == '\\':
			filled.WriteString(text[at[0]+1 : at[1]])
			continue
		case inCommand:
			value = quoted(value, words, openQuote(text[:at[0]]))
		}
		filled.WriteString(value)
		a.placed = true
	}
	return filled.String() + text[done:]
}

func (a *arguments) lookUp(name string) (value string, words []string, ok bool) {
	if name == "ARGUMENTS" {
		return a.whole, a.words, true
	}
	index, err := strconv.Atoi(name)
	named := slices.Index(a.names, name)
	if err != nil {
		index = named
	}
	if index < 0 || index >= len(a.words) {
		return "", nil, named >= 0
	}
	return a.words[index], a.words[index : index+1], true
}
