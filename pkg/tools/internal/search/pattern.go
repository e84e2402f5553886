package search

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
)

// Pattern is a regular expression that is tested on each line.
//
// Go's regexp reads some tens of megabytes a second, so it only sees the lines that pass a prefilter.
type Pattern struct {
	exact *regexp.Regexp
	// required is what every matching line holds. The text is scanned for the first, which is the rarest.
	required []anyOf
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
	return &Pattern{exact: exact, required: prefilter(tree)}, nil
}

// lines gives the bounds of each line of text that matches, without its line ending.
func (p *Pattern) lines(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		nextCandidate := func(from int) int { return from }
		if len(p.required) > 0 {
			nextCandidate = p.required[0].scanner(text)
		}
		for from := 0; from < len(text); {
			at := nextCandidate(from)
			if at == len(text) {
				return
			}
			start, end := from+bytes.LastIndexByte(text[from:at], '\n')+1, len(text)
			if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
				end = at + n
			}
			from = end + 1
			line := bytes.TrimSuffix(text[start:end], []byte{'\r'})
			if p.matches(line) && !yield(start, start+len(line)) {
				return
			}
		}
	}
}

func (p *Pattern) matches(line []byte) bool {
	for _, needles := range p.required[min(1, len(p.required)):] {
		if !needles.occursIn(line) {
			return false
		}
	}
	return p.exact.Match(line)
}
