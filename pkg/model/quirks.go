package model

import (
	"strings"
	"sync"
	"sync/atomic"
)

// quirks are the ways in which a model has asked to be called differently.
type quirks struct {
	noStreamOptions bool
	noToolChoice    bool
	noEffort        bool
	effortUpToHigh  bool
	reasoning       reasoningReplay

	// OpenAI's protocol.
	maxCompletionTokens bool

	// Anthropic's protocol.
	thinking  thinkingMode
	maxTokens int64
}

type reasoningReplay int

const (
	replayAsReceived reasoningReplay = iota
	replayAlways
	replayNever
	// replayNotHere is for one conversation, whose signed thinking no longer passes.
	replayNotHere
)

func (q quirks) effort(asked string) string {
	switch {
	case q.noEffort:
		return ""
	case q.effortUpToHigh && (asked == "xhigh" || asked == "max"):
		return "high"
	}
	return asked
}

// withLessEffort tries high before none, as many models stop there.
func (q quirks) withLessEffort(asked string) quirks {
	if sent := q.effort(asked); sent == "xhigh" || sent == "max" {
		q.effortUpToHigh = true
	} else {
		q.noEffort = true
	}
	return q
}

// learned holds the quirks under which a model last answered. They are kept only
// after a success, so an error that merely quotes a field's name teaches nothing.
type learned struct {
	mu     sync.Mutex
	quirks quirks

	warnedOfCutInput atomic.Bool
}

func (l *learned) get() quirks {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.quirks
}

func (l *learned) set(q quirks) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.quirks = q
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
