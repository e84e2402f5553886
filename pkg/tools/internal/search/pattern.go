package search

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
)

// Pattern is a regular expression that is tested on each line.
//
// Go's regexp reads some tens of megabytes a second, so it only confirms lines that a faster scan
// picks: one for text that every match must hold or, where there is none, an automaton.
type Pattern struct {
	exact    *regexp.Regexp
	program  *syntax.Prog
	literals []literal
}

// Compile takes RE2 syntax.
func Compile(expression string) (*Pattern, error) {
	exact, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	return &Pattern{exact: exact, program: program, literals: requiredLiterals(tree)}, err
}

// matcher is a Pattern with the scratch space of one goroutine.
type matcher struct {
	*Pattern
	automaton *automaton
	// next holds where each literal next occurs.
	next []int
}

func (p *Pattern) matcher() *matcher {
	return &matcher{Pattern: p, automaton: newAutomaton(p.program), next: make([]int, len(p.literals))}
}

// lines gives the bounds of each line of text that matches, without its line ending.
func (m *matcher) lines(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for i := range m.next {
			m.next[i] = -1
		}
		for from := 0; from < len(text); {
			at := m.candidate(text, from)
			if at == len(text) {
				return
			}
			start, end := from+bytes.LastIndexByte(text[from:at], '\n')+1, len(text)
			if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
				end = at + n
			}
			from = end + 1
			if len(m.literals) > 0 && m.automaton.find(text[start:end]) == end-start {
				continue
			}
			if line := bytes.TrimSuffix(text[start:end], []byte{'\r'}); m.exact.Match(line) && !yield(start, start+len(line)) {
				return
			}
		}
	}
}

// candidate gives an offset in the first line that may match, or len(text).
func (m *matcher) candidate(text []byte, from int) int {
	if len(m.literals) == 0 {
		return from + m.automaton.find(text[from:])
	}
	first := len(text)
	for i := range m.literals {
		if m.next[i] < from {
			m.next[i] = from + m.literals[i].find(text[from:])
		}
		first = min(first, m.next[i])
	}
	return first
}
