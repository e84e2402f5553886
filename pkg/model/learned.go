package model

import (
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/skein/skein/pkg/model/internal/wire"
)

// learned is what the process has found out about a model at an endpoint.
type learned struct {
	// protocol has the quirks under which the model last answered. They are kept only
	// after a success, so an error that merely quotes a field's name teaches nothing.
	protocol atomic.Pointer[wire.Protocol]
	maxTools atomic.Int64
	// missing is set once the endpoint has said that it lacks the model.
	missing          atomic.Bool
	warnedOfCutInput atomic.Bool
	// showsTools is set once llama.cpp is known to pass tools on to the model.
	showsTools atomic.Bool
	// givesStopReasons and omitsStopReasons say how the endpoint ends an answer in text. At first neither is known.
	givesStopReasons, omitsStopReasons atomic.Bool

	prefixes prefixes
}

// toolLimitPattern has the words of OpenAI, then those of Groq, xAI, Gemini and others.
var toolLimitPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:tools|functions)'?:? [^.]{0,30}` +
		`(?:\. expected an array with maximum length|maximum number of items is) (\d+)` +
		`|maximum tools limit reached.*maximum is (\d+)|(?:at most|maximum of|more than) (\d+) (?:tools|function)`)
})

// learnToolLimit reports whether the fault names a limit on tools that the request passed.
func (l *learned) learnToolLimit(f *wire.Fault, sent int) bool {
	found := toolLimitPattern().FindStringSubmatch(f.Body())
	if found == nil {
		return false
	}
	limit, _ := strconv.Atoi(found[1] + found[2] + found[3]) // 0 if it is too long to be a number
	if limit <= 0 || limit >= sent {
		return false
	}
	l.maxTools.Store(int64(limit))
	return true
}
