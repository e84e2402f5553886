package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// With more literals than this, one pass of the automaton is quicker than a pass for each.
const maxLiterals = 6

// commonFirst orders the bytes of source code and prose by how often they occur.
const commonFirst = " \te\nt0ra,nisxo/cl.u1d=fp()_2m\"gh8vb46:3y{}RSAET5IC-wkOPN97DLFM[]B*UVG"

// literal is text to scan for. The scan looks for its rarest byte, which the CPU does 32 bytes at a time.
type literal struct {
	text []byte
	// fold ignores the case of ASCII letters.
	fold bool
	rare int
}

func newLiteral(text string, fold bool) literal {
	if fold {
		text = strings.ToLower(text)
	}
	l := literal{text: []byte(text), fold: fold}
	for i := range l.text {
		if rarity(l.text[i]) > rarity(l.text[l.rare]) {
			l.rare = i
		}
	}
	return l
}

func rarity(b byte) int {
	if rank := strings.IndexByte(commonFirst, b); rank >= 0 {
		return rank
	}
	return len(commonFirst)
}

// find gives the offset of the first occurrence, or len(text).
func (l *literal) find(text []byte) int {
	rare := l.text[l.rare]
	if !l.fold || rare < 'a' || rare > 'z' {
		return l.findBy(rare, text, len(text))
	}
	// Searching in windows keeps a far-off lower-case hit from being found again for each near upper-case one.
	const window = 4096
	for from := 0; from < len(text); from += window {
		rest := text[from:]
		if at := l.findBy(rare-'a'+'A', rest, l.findBy(rare, rest, min(window, len(rest)))); at < min(window, len(rest)) {
			return from + at
		}
	}
	return len(text)
}

// findBy gives the first occurrence that starts before limit and has the byte at its rare place, or limit.
func (l *literal) findBy(rare byte, text []byte, limit int) int {
	last := min(limit, len(text)-len(l.text)+1)
	for at := 0; at < last; at++ {
		n := bytes.IndexByte(text[at+l.rare:last+l.rare], rare)
		if n < 0 {
			break
		}
		at += n
		if window := text[at : at+len(l.text)]; window[0]|0x20 == l.text[0]|0x20 && (l.fold && bytes.EqualFold(window, l.text) || bytes.Equal(window, l.text)) {
			return at
		}
	}
	return limit
}

// requiredLiterals gives texts of which every match holds one, or nil if there are none worth scanning for.
func requiredLiterals(re *syntax.Regexp) []literal {
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		// Bytes cannot stand for a character that matches bad UTF-8, or that folds to one outside ASCII, as k and s do.
		var best []literal
		for _, part := range strings.FieldsFunc(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || fold && (unicode.SimpleFold(r) != r && r >= utf8.RuneSelf || strings.ContainsRune("KSks", r))
		}) {
			best = cheaper(best, []literal{newLiteral(part, fold)})
		}
		return best
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(re.Sub[0])
	case syntax.OpConcat:
		var best []literal
		for _, sub := range re.Sub {
			best = cheaper(best, requiredLiterals(sub))
		}
		return best
	case syntax.OpAlternate:
		var all []literal
		for _, sub := range re.Sub {
			one := requiredLiterals(sub)
			if all = append(all, one...); one == nil || len(all) > maxLiterals {
				return nil
			}
		}
		return all
	}
	return nil
}

func cheaper(a, b []literal) []literal {
	common := func(l literal) bool { return len(l.text) < 3 && rarity(l.text[l.rare]) < 16 }
	if b == nil || slices.ContainsFunc(b, common) || a != nil && cost(a) <= cost(b) {
		return a
	}
	return b
}

// cost estimates a scan's work: a stop at each rare byte, and a line to test for each hit.
func cost(literals []literal) (total float64) {
	for _, l := range literals {
		stops := 1 / float64(4+rarity(l.text[l.rare]))
		total += stops + 8*stops/float64(int(1)<<min(2*len(l.text)-2, 20))
	}
	return total
}
