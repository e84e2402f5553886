package search

import (
	"bytes"
	"math"
	"strings"
)

// commonFirst orders the bytes of source code and prose by how often they occur.
const commonFirst = " \te\nt0ra,nisxo/cl.u1d=fp()_2m\"gh8vb46:3y{}RSAET5IC-wkOPN97DLFM[]B*UVG"

// literal is text to scan for. The scan looks for its rarest byte, which the CPU does 32 bytes at a time.
type literal struct {
	text []byte
	// fold ignores the case of ASCII letters.
	fold bool
	rare int
}

func newLiteral(text string, fold bool) *literal {
	if fold {
		text = strings.ToLower(text)
	}
	l := &literal{text: []byte(text), fold: fold}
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

// frequency estimates the share of a text's bytes that are b.
func frequency(b byte) float64 { return 0.15 * math.Pow(0.92, float64(rarity(b))) }

// lineCost is the work of testing a line, where stopping at a byte is 1.
const lineCost = 30

func (l *literal) cost() float64 {
	stops := frequency(l.text[l.rare])
	// Neighbouring bytes are far from independent, so each further one is taken to rule out three stops in four.
	return stops + lineCost*stops*math.Pow(0.25, float64(len(l.text)-1))
}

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
		window := text[at : at+len(l.text)]
		sameStart := window[0]|0x20 == l.text[0]|0x20
		if sameStart && (l.fold && bytes.EqualFold(window, l.text) || bytes.Equal(window, l.text)) {
			return at
		}
	}
	return limit
}

// run is a number of bytes in a row from one class, as in [0-9]{4}.
type run struct {
	class  [256]bool
	length int
}

// find checks each window from its end, so that one byte outside the class rules out a whole window.
func (r *run) find(text []byte) int {
	for start, checked := 0, 0; start+r.length <= len(text); {
		end := start + r.length
		at := end - 1
		for at >= checked && r.class[text[at]] {
			at--
		}
		if at < checked {
			return start
		}
		start, checked = at+1, end
	}
	return len(text)
}

func (r *run) cost() float64 {
	share := 0.0
	for b, member := range r.class[:128] {
		if member {
			share += frequency(byte(b))
		}
	}
	const stepCost = 0.1
	return stepCost/float64(r.length) + lineCost*math.Pow(min(share, 1), math.Sqrt(float64(r.length)))
}
