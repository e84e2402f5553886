package agent

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const (
	maxAnswerTries = 5
	maxCutOffs     = 3
	maxMalformed   = 3
)

// conclude judges a turn whose calls have all been answered. If the agent is not done, it says what is missing.
func (a *agent) conclude(turn *step) (outcome Outcome, done bool) {
	m := turn.message
	if answer, ok := a.spec.Schema.acceptedAnswer(turn); ok {
		return Outcome{Text: m.Text, JSON: answer, Repaired: a.log.badAnswers > 0, Doubt: a.log.doubtAbout(answer)}, true
	}
	switch slips := a.log.outOfTries(a.spec.Schema != nil); {
	case a.endTurn:
		return Outcome{Text: m.Text}, true
	case a.log.cutOffs >= maxCutOffs:
		return a.log.failure(fmt.Sprintf("the model's output limit cut off %d replies in a row", maxCutOffs)), true
	case slips != "":
		return a.log.resumableFailure(slips), true
	case len(m.ToolCalls) > 0:
		return a.checkProgress()
	case m.IsError:
		a.note(cutOffNote)
	case a.spec.Schema != nil:
		a.note(proseNote)
	case a.log.silences == 1:
		a.note(silenceNote)
	case a.log.silences > 1:
		return a.log.afterSilence(), true
	default:
		return Outcome{Text: m.Text}, true
	}
	return Outcome{}, false
}

// outOfTries says which of the model's slips has come too often. The work before it is still good.
func (c *counts) outOfTries(structured bool) string {
	switch {
	case structured && c.badAnswers >= maxAnswerTries:
		return fmt.Sprintf("no valid structured answer in %d tries: %s", maxAnswerTries, c.lastBadAnswer)
	case c.malformed >= maxMalformed:
		return fmt.Sprintf("the model made %d malformed tool calls in a row: %s", maxMalformed, c.lastMalformed)
	}
	return ""
}

// checkProgress warns, and later ends, an agent whose calls and results go round without change.
func (a *agent) checkProgress() (outcome Outcome, done bool) {
	switch repeats := a.log.progress.repeats; {
	case repeats >= repeatsToFail:
		return a.log.failure(fmt.Sprintf("it went on repeating the same calls with the same results, for %d turns", repeats)), true
	case repeats == repeatsToWarn:
		a.note(repetitionNote)
	}
	return Outcome{}, false
}

// afterSilence ends an agent that has no more to say. Some models write their report beside
// their last tool call, and take it for given.
func (c *counts) afterSilence() Outcome {
	// Shorter words may be a remark such as "The tests come next".
	const shortestSureReport = 200
	report, atLastCall := c.report, c.turnsSinceReport == 0
	isLong := len(report) >= shortestSureReport
	switch {
	case report == "", !isLong && (!atLastCall || announcesWork(report)):
		return c.failure("the model gave no answer, even when it was asked again")
	case !atLastCall:
		doubt := fmt.Sprintf("the model fell silent, so the answer is what it wrote %d tool calls before its last", c.turnsSinceReport)
		return Outcome{Text: report, Doubt: doubt}
	case isLong && !announcesWork(report):
		const warning = "The model fell silent after an agent's last tool call, so its answer is what it wrote beside that call."
		return Outcome{Text: report, Warnings: []string{warning}}
	}
	return Outcome{Text: report, Doubt: "the model fell silent, so the answer is what it wrote beside its last tool call"}
}

// announcementPattern matches a text whose last sentence leads up to a call, as in "Let me read the tests."
var announcementPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(:|：|\.\.\.|…)$|\b(let me|let['’]s|i['’]ll|i will|i['’]m going to|i need to)\b([^.!?\n]|\.\S)*[.!]?$`)
})

func announcesWork(text string) bool {
	return announcementPattern().MatchString(strings.TrimSpace(text))
}

func (c *counts) doubtAbout(answer string) string {
	longest := c.longestRejected
	// One reply in prose is often the reasoning behind a short verdict.
	if c.badAnswers > 1 {
		longest = max(longest, c.longestProse)
	}
	return StubDoubt(answer, longest, c.lastBadAnswer)
}

// StubDoubt notices a model that gave up on its real answer, and sent a stub that the schema accepts. It gives an Outcome's Doubt.
func StubDoubt(answer string, longestRejected int, lastRejection string) string {
	const long, shrinkage = 300, 8
	if longestRejected < long || len(answer)*shrinkage > longestRejected {
		return ""
	}
	return fmt.Sprintf("its answer of %d bytes may be a stub: an answer of %d bytes was rejected before it (%s)",
		len(answer), longestRejected, lastRejection)
}

func (c *counts) failure(reason string) Outcome {
	return Outcome{Failure: reason, Text: c.lastWords}
}

func (c *counts) resumableFailure(reason string) Outcome {
	outcome := c.failure(reason)
	outcome.AtEndpoint = true
	return outcome
}
