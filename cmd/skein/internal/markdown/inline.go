package markdown

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// maxSpan is how far ahead a closing mark is looked for, which keeps the time linear.
const maxSpan = 2 << 10

// look is a set of text attributes.
type look uint8

const (
	bold look = 1 << iota
	italic
	underlined
	struck
	code
	faint
)

func (l look) paint(text string) string {
	var style ansi.Style
	for i, attribute := range [...]string{"1", "3", "4", "9", "36", "2"} {
		if l&(1<<i) != 0 {
			style = append(style, attribute)
		}
	}
	return style.Styled(text)
}

type span struct {
	text string
	look look
}

// inline finds code, emphasis and links in a line.
func inline(text string, base look) (spans []span) {
	plain := 0
	for at := 0; at < len(text); {
		found, length := marked(text, at, base)
		if found != nil {
			spans = append(append(spans, span{text[plain:at], base}), found...)
			plain = at + length
		}
		at += length
	}
	return append(spans, span{text[plain:], base})
}

// marked reads what starts at a position. It gives no spans for plain text.
func marked(text string, at int, base look) (spans []span, length int) {
	ahead := text[at:min(at+maxSpan, len(text))]
	switch ahead[0] {
	case '\\':
		if len(ahead) > 1 && strings.Contains("`*_~[]#|<>", ahead[1:2]) {
			return []span{{ahead[1:2], base}}, 2
		}
	case '[':
		label, rest, _ := strings.Cut(ahead[1:], "]")
		if target, _, ok := strings.Cut(rest, ")"); ok && isLink(label, target) {
			// The address is always shown, so a link cannot pass for another.
			if spans = inline(label, base|underlined); target[1:] != label {
				spans = append(spans, span{" " + target + ")", base | faint})
			}
			return spans, len(label) + len(target) + 3
		}
	case '`', '*', '_', '~':
		mark := ahead[:len(ahead)-len(strings.TrimLeft(ahead, ahead[:1]))]
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		end, added := closing(ahead[len(mark):], mark), emphasis(mark, before)
		if end <= 0 || added == 0 || base&added != 0 {
			return nil, len(mark)
		}
		inner := ahead[len(mark):][:end]
		if added == code {
			return []span{{inner, base | code}}, end + 2*len(mark)
		}
		return inline(inner, base|added), end + 2*len(mark)
	}
	return nil, 1
}

func isLink(label, target string) bool {
	hasLabel := label != "" && !strings.Contains(label, "[")
	isAddress := strings.ContainsAny(target, "./#") && !strings.Contains(target, " ")
	return hasLabel && strings.HasPrefix(target, "(") && isAddress
}

// emphasis leaves marks inside a word or a path alone: snake_case, 2*3*4 and src/**/*.go are not emphasis.
func emphasis(mark string, before rune) look {
	switch {
	case mark[0] == '`':
		return code
	case before == '/', before == '.', inWord(before) && mark != "**":
		return 0
	}
	switch mark {
	case "*", "_":
		return italic
	case "**":
		return bold
	case "***":
		return bold | italic
	case "~~":
		return struck
	}
	return 0
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// closing finds the same mark again, or gives -1.
func closing(text, mark string) int {
	isCode := mark[0] == '`'
	if !isCode && (strings.HasPrefix(text, " ") || strings.HasPrefix(text, "/")) {
		return -1
	}
	for at := 0; ; {
		next := strings.IndexByte(text[at:], mark[0])
		if next < 0 {
			return -1
		}
		start := at + next
		at = len(text) - len(strings.TrimLeft(text[start:], mark[:1]))
		after, _ := utf8.DecodeRuneInString(text[at:])
		fits := isCode || start > 0 && !strings.Contains(" /", text[start-1:start]) && (mark == "**" || !inWord(after))
		if at-start == len(mark) && fits {
			return start
		}
	}
}

// flow breaks spans into rows at spaces. Each row ends its own styles, so it can be printed alone.
func flow(spans []span, width int) (rows []string) {
	var plain strings.Builder
	for _, s := range spans {
		plain.WriteString(s.text)
	}
	take := func(n int) (painted string) {
		for n > 0 {
			s := &spans[0]
			cut := min(n, len(s.text))
			if cut > 0 {
				painted += s.look.paint(s.text[:cut])
			}
			if n, s.text = n-cut, s.text[cut:]; s.text == "" {
				spans = spans[1:]
			}
		}
		return painted
	}
	for text := plain.String(); text != "" || rows == nil; {
		end := rowEnd(text, width)
		rest := strings.TrimLeft(text[end:], " ")
		rows = append(rows, take(end))
		take(len(text) - end - len(rest))
		text = rest
	}
	return rows
}

// rowEnd is how many bytes of text go on a row.
func rowEnd(text string, width int) int {
	space := 0
	for at, used := 0, 0; at < len(text); {
		cluster, columns := ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
		if cluster == " " {
			space = at
		}
		if used += columns; used > width && at > 0 {
			if space > 0 {
				return space
			}
			return at
		}
		at += len(cluster)
	}
	return len(text)
}
