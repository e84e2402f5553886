package script

import (
	"strings"
	"unicode"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const (
	maxMetaSize = 256 << 10
	notLiteral  = "meta must be a plain literal: strings (which + may join), numbers, booleans, arrays and objects"
)

// header is where `export const meta = {...}` stands in a script. All zeros if it has none.
type header struct{ start, literal, end int }

// findHeader delimits meta without parsing the script. It refuses whatever is
// no part of a literal, which leaves nothing that could make the parser slow.
func findHeader(d document) (header, *scriptv1.Problem) {
	s := scanner{text: d.text}
	if strings.HasPrefix(s.text, "#!") {
		s.skipPast("\n")
	}
	s.skipSpace()
	h := header{start: s.at}
	if !s.word("export") || !s.word("const") || !s.word("meta") {
		return header{}, nil
	}
	if !s.take("=") {
		return header{}, d.problem(s.at, "expected = after `export const meta`")
	}
	s.skipSpace()
	h.literal = s.at
	if !s.take("{") {
		return header{}, d.problem(s.at, "meta must be an object literal, such as { name: 'review', description: '...' }")
	}
	for depth := 1; depth > 0; {
		s.skipSpace()
		if s.at == len(s.text) {
			return header{}, d.problem(h.literal, "meta has no closing }")
		}
		if s.at-h.literal > maxMetaSize {
			return header{}, d.problem(h.literal, "meta is longer than 256 KiB")
		}
		at := s.at
		s.at++
		switch c := s.text[at]; c {
		case '{':
			depth++
		case '}':
			depth--
		case '\'', '"', '`':
			if fault := s.skipString(c); fault != "" {
				return header{}, d.problem(at, fault)
			}
		case '=', '/', ';':
			return header{}, d.problem(at, notLiteral)
		}
	}
	h.end = s.at
	return h, nil
}

type scanner struct {
	text string
	at   int
}

func (s *scanner) take(prefix string) bool {
	ok := strings.HasPrefix(s.text[s.at:], prefix)
	if ok {
		s.at += len(prefix)
	}
	return ok
}

// word takes a whole word, and the space after it.
func (s *scanner) word(word string) bool {
	if leadingWord(s.text[s.at:]) != word {
		return false
	}
	s.at += len(word)
	s.skipSpace()
	return true
}

func leadingWord(text string) string {
	rest := strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
	})
	return text[:len(text)-len(rest)]
}

func (s *scanner) skipPast(end string) {
	_, rest, _ := strings.Cut(s.text[s.at:], end)
	s.at = len(s.text) - len(rest)
}

// skipSpace skips comments too.
func (s *scanner) skipSpace() {
	for {
		rest := strings.TrimLeftFunc(s.text[s.at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		s.at = len(s.text) - len(rest)
		switch {
		case s.take("//"):
			end := strings.IndexAny(s.text[s.at:], "\n\u2028\u2029")
			if end < 0 {
				end = len(s.text) - s.at
			}
			s.at += end
		case s.take("/*"):
			s.skipPast("*/")
		default:
			return
		}
	}
}

// skipString moves past the closing quote, or says why it cannot.
func (s *scanner) skipString(quote byte) (fault string) {
	for i := s.at; i < len(s.text) && (quote == '`' || s.text[i] != '\n'); i++ {
		switch c := s.text[i]; {
		case c == quote:
			s.at = i + 1
			return ""
		case c == '\\':
			i++
		case quote == '`' && strings.HasPrefix(s.text[i:], "${"):
			return notLiteral
		}
	}
	return "a string in meta has no closing quote"
}
