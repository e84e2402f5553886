package search

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxRequired bounds the checks on a line before the regular expression gets it.
const maxRequired = 4

// needle is something to scan for: a literal, or a run of bytes from a class.
type needle interface {
	// find gives the offset of the first occurrence, or len(text).
	find(text []byte) int
	// cost estimates the work of a scan, with that of testing the lines that it finds.
	cost() float64
}

// anyOf is satisfied by a line that holds one of its needles.
type anyOf []needle

func (a anyOf) cost() (total float64) {
	for _, n := range a {
		total += n.cost()
	}
	return total
}

func (a anyOf) occursIn(line []byte) bool {
	return slices.ContainsFunc(a, func(n needle) bool { return n.find(line) < len(line) })
}

// scanner gives a function that finds the next needle at or after an offset, which must not decrease.
func (a anyOf) scanner(text []byte) func(from int) int {
	next := slices.Repeat([]int{-1}, len(a))
	return func(from int) int {
		for i, n := range a {
			if next[i] < from {
				next[i] = from + n.find(text[from:])
			}
		}
		return slices.Min(next)
	}
}

// prefilter lists what every match of the expression holds, cheapest to scan for first.
func prefilter(re *syntax.Regexp) (required []anyOf) {
	switch re.Op {
	case syntax.OpLiteral:
		required = literalNeedles(re)
	case syntax.OpCharClass:
		required = runNeedles(re, 1)
	case syntax.OpCapture, syntax.OpPlus:
		required = prefilter(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 && re.Sub[0].Op == syntax.OpCharClass {
			required = runNeedles(re.Sub[0], re.Min)
		} else if re.Min > 0 {
			required = prefilter(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			required = append(required, prefilter(sub)...)
		}
	case syntax.OpAlternate:
		var either anyOf
		for _, sub := range re.Sub {
			branch := prefilter(sub)
			if len(branch) == 0 {
				return nil
			}
			either = append(either, branch[0]...)
		}
		required = []anyOf{either}
	}
	slices.SortStableFunc(required, func(a, b anyOf) int { return cmp.Compare(a.cost(), b.cost()) })
	return required[:min(len(required), maxRequired)]
}

func literalNeedles(re *syntax.Regexp) (required []anyOf) {
	fold := re.Flags&syntax.FoldCase != 0
	// Bytes cannot stand for U+FFFD, which matches any bad UTF-8, or for both cases of a letter outside ASCII.
	parts := strings.FieldsFunc(string(re.Rune), func(r rune) bool {
		return r == utf8.RuneError || fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
	})
	for _, part := range parts {
		either := anyOf{newLiteral(part, fold)}
		// These two ASCII letters have a third case: the Kelvin sign, and the long s.
		if fold && strings.ContainsAny(part, "Kk") {
			either = append(either, newLiteral("\u212a", false))
		}
		if fold && strings.ContainsAny(part, "Ss") {
			either = append(either, newLiteral("\u017f", false))
		}
		required = append(required, either)
	}
	return required
}

func runNeedles(class *syntax.Regexp, length int) []anyOf {
	r := &run{length: length}
	for bounds := range slices.Chunk(class.Rune, 2) {
		for b := bounds[0]; b <= min(bounds[1], utf8.RuneSelf-1); b++ {
			r.class[b] = true
		}
		// Any byte outside ASCII may be part of such a character.
		for b := utf8.RuneSelf; b < len(r.class) && bounds[1] >= utf8.RuneSelf; b++ {
			r.class[b] = true
		}
	}
	return []anyOf{{r}}
}
