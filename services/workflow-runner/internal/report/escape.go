package report

import (
	"strings"
	"unicode"

	"github.com/skein/skein/pkg/plaintext"
)

// markdownText writes text as one line of Markdown that renders as that text, in a paragraph or in a table's cell.
func markdownText(text string) string {
	runes := []rune(strings.TrimSpace(plaintext.Printable(text)))
	var out strings.Builder
	for i, r := range runes {
		switch {
		case r == '\n':
			out.WriteString("<br>")
		case r == '<':
			out.WriteString("&lt;")
		case r == '>':
			out.WriteString("&gt;")
		case r == '&':
			out.WriteString("&amp;")
		case isMarkup(runes, i):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
		if makesReference(runes, i) {
			out.WriteString("&#8203;")
		}
	}
	return out.String()
}

func isMarkup(text []rune, i int) bool {
	switch r := text[i]; {
	case r == '_': // inside a word, as in many a file's name, it is no emphasis
		return !isWordAt(text, i-1) || !isWordAt(text, i+1)
	case strings.ContainsRune("\\`*[]|~${}", r):
		return true
	case i == 0: // a heading, a list, or one of GitLab's quick actions
		return strings.ContainsRune("#+-/=:", r)
	case r == '.' || r == ')': // a numbered list
		return i < 10 && strings.Trim(string(text[:i]), "0123456789") == ""
	}
	return false
}

// makesReference reports whether GitHub or GitLab would turn the text around i into a mention, a link or a reference to an issue.
// They look for these in the rendered text, where an escape is gone, so only a zero-width space after text[i] prevents it.
func makesReference(text []rune, i int) bool {
	switch text[i] {
	case '@':
		return i+1 < len(text) && !unicode.IsSpace(text[i+1])
	case '#', '!', '&':
		return i+1 < len(text) && unicode.IsDigit(text[i+1])
	case ':':
		return i+2 < len(text) && text[i+1] == '/' && text[i+2] == '/'
	case 'w', 'W':
		return i >= 1 && i+2 < len(text) && strings.EqualFold(string(text[i-1:i+3]), "www.")
	}
	return false
}

func isWordAt(text []rune, i int) bool {
	return i >= 0 && i < len(text) && (unicode.IsLetter(text[i]) || unicode.IsDigit(text[i]))
}

// sarifText writes text as a SARIF message, in which brackets make links and braces make placeholders.
// Code hosts repeat a message in comments, so it gets no mention or tag either.
func sarifText(text string) string {
	const zeroWidthSpace = '\u200b'
	runes := []rune(plaintext.Printable(text))
	var out strings.Builder
	for i, r := range runes {
		switch r {
		case '\\', '[', ']':
			out.WriteByte('\\')
		case '{', '}':
			out.WriteRune(r)
		}
		out.WriteRune(r)
		if opensHTML(runes, i) || makesReference(runes, i) {
			out.WriteRune(zeroWidthSpace)
		}
	}
	return out.String()
}

// opensHTML reports whether text[i] starts a tag, a comment, or a character reference such as &commat; or &#x40;, which are both an @.
func opensHTML(text []rune, i int) bool {
	switch text[i] {
	case '<':
		return isWordAt(text, i+1) || i+1 < len(text) && strings.ContainsRune("/!?", text[i+1])
	case '&':
		end := i + 1
		for isWordAt(text, end) {
			end++
		}
		return end < len(text) && (text[end] == ';' || text[end] == '#')
	}
	return false
}
