package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxStates bounds the table at 2 MiB, after which it is built afresh.
const maxStates = 2048

// Entries of the table that are not states.
const (
	unbuilt = -1
	matched = -2
)

// automaton finds lines that may match, at one table lookup a byte. It is a DFA whose states are
// built as the text calls for them.
//
// It may pick a line that does not match, never the reverse: it takes \b to hold everywhere, and
// lets any run of bytes above ASCII stand for any one character above ASCII.
type automaton struct {
	program *syntax.Prog
	// table holds 256 entries for each state. A state is known by the offset of its first.
	table  []int32
	states [][]uint32
	known  map[string]int32
	// always is set if every line may match.
	always bool
}

func newAutomaton(program *syntax.Prog) *automaton {
	a := &automaton{program: program}
	a.reset()
	return a
}

func (a *automaton) reset() {
	a.table, a.states, a.known = a.table[:0], nil, map[string]int32{}
	start := a.closure([]uint32{uint32(a.program.Start)}, beginning)
	a.always = a.accepts(start)
	// State 0 is the start of a line. No other shares its key, even with the same instructions.
	a.add("", start)
}

const (
	beginning = syntax.EmptyBeginLine | syntax.EmptyBeginText
	ending    = syntax.EmptyEndLine | syntax.EmptyEndText
)

// find gives an offset in the first line that may match, or len(text).
func (a *automaton) find(text []byte) int {
	if a.always {
		return 0
	}
	state, table := int32(0), a.table
	for i, b := range text {
		next := table[int(state)+int(b)]
		if next < 0 {
			if next == unbuilt {
				next = a.build(state, b)
				table = a.table
			}
			if next == matched {
				return i
			}
		}
		state = next
	}
	if n := len(text); n > 0 && text[n-1] != '\n' && (table[state+'\n'] == matched || table[state+'\n'] == unbuilt && a.build(state, '\n') == matched) {
		return n - 1
	}
	return len(text)
}

func (a *automaton) build(state int32, b byte) (next int32) {
	threads := a.states[state/256]
	holds := ending
	if state == 0 {
		holds |= beginning
	}
	switch {
	case (b == '\n' || b == '\r') && a.accepts(a.closure(threads, holds)):
		next = matched
	case b == '\n':
		next = 0
	default:
		moved := a.closure(a.step(threads, b), 0)
		key := make([]byte, 1, 1+4*len(moved))
		for _, pc := range moved {
			key = binary.LittleEndian.AppendUint32(key, pc)
		}
		var seen bool
		if next, seen = a.known[string(key)]; a.accepts(moved) {
			next = matched
		} else if !seen && len(a.states) == maxStates {
			a.reset()
			return a.add(string(key), moved)
		} else if !seen {
			next = a.add(string(key), moved)
		}
	}
	a.table[state+int32(b)] = next
	return next
}

func (a *automaton) add(key string, threads []uint32) int32 {
	state := int32(len(a.table))
	a.table = append(a.table, slices.Repeat([]int32{unbuilt}, 256)...)
	a.states, a.known[key] = append(a.states, threads), state
	return state
}

// step gives the instructions that follow a byte. A match may also begin after it.
func (a *automaton) step(threads []uint32, b byte) []uint32 {
	next := []uint32{uint32(a.program.Start)}
	for _, pc := range threads {
		switch inst := &a.program.Inst[pc]; {
		case len(inst.Rune) == 0:
		case b < utf8.RuneSelf:
			if inst.MatchRune(rune(b)) {
				next = append(next, inst.Out)
			}
		case inst.Rune[len(inst.Rune)-1] >= utf8.RuneSelf || inst.MatchRune('K') && inst.MatchRune('\u212a') || inst.MatchRune('\u017f'):
			next = append(next, inst.Out, pc)
		}
	}
	return next
}

// closure follows the instructions that consume nothing. An anchor that does not hold stays in the
// set, as the end of the line may come next.
func (a *automaton) closure(from []uint32, holds syntax.EmptyOp) (threads []uint32) {
	seen := make([]bool, len(a.program.Inst))
	for stack := slices.Clone(from); len(stack) > 0; {
		pc := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.program.Inst[pc]; {
		case inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case inst.Op == syntax.InstCapture || inst.Op == syntax.InstNop,
			inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&(beginning|ending)&^holds == 0:
			stack = append(stack, inst.Out)
		default:
			threads = append(threads, pc)
		}
	}
	slices.Sort(threads)
	return threads
}

func (a *automaton) accepts(threads []uint32) bool {
	return slices.ContainsFunc(threads, func(pc uint32) bool { return a.program.Inst[pc].Op == syntax.InstMatch })
}
