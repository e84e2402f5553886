package skilltext

import (
	"strings"
	"unicode"
)

// split separates arguments at spaces. Quotes at a word's start hold it together; the apostrophe in "don't" does not.
func split(args string) (words []string) {
	for args = strings.TrimSpace(args); args != ""; args = strings.TrimSpace(args) {
		if mark := args[:1]; mark == `"` || mark == "'" {
			if word, rest, closed := strings.Cut(args[1:], mark); closed {
				words, args = append(words, word), rest
				continue
			}
		}
		end := strings.IndexFunc(args, unicode.IsSpace)
		if end < 0 {
			end = len(args)
		}
		words, args = append(words, args[:end]), args[end:]
	}
	return words
}

// openQuote gives the quote that is open at the end of a piece of shell code, or 0.
func openQuote(code string) (open byte) {
	for i := 0; i < len(code); i++ {
		switch c := code[i]; {
		case c == '\\' && open != '\'':
			i++
		case open == 0 && (c == '"' || c == '\''):
			open = c
		case c == open:
			open = 0
		}
	}
	return open
}

// quoted spells an argument so that a shell takes it as text, inside the given quote or outside any.
func quoted(value string, words []string, open byte) string {
	switch open {
	case '"':
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(value)
	case '\'':
		return strings.ReplaceAll(value, "'", `'\''`)
	}
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@,+", r)
	}
	spelled := make([]string, len(words))
	for i, word := range words {
		if spelled[i] = word; word == "" || strings.ContainsFunc(word, special) {
			spelled[i] = "'" + quoted(word, nil, '\'') + "'"
		}
	}
	return strings.Join(spelled, " ")
}
