package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

const (
	// maxEarlierVersions bounds the records that one agent is compared with, and maxListedWrites those of its changes that are told.
	maxEarlierVersions = 500
	maxListedWrites    = 30
	// sameTask is how alike two prompts must be, from 0 to 1, to count as versions of one. The same label counts as that much.
	sameTask = 0.5
)

// earlierVersions finds the writer that a new agent replaces, after an edit or a redone result changed its prompt.
// Without a word of it, "append v1" edited to "append v2" would leave both lines.
type earlierVersions struct {
	*core
	// loading guards prompts, which has the words of each record's prompt that was needed.
	loading sync.Mutex
	prompts map[int64]map[string]bool
}

// tell adds to a started agent's history what its earlier version changed, if it has one.
func (e *earlierVersions) tell(ctx context.Context, c *call, history []*agentv1.Message) ([]*agentv1.Message, error) {
	earlier, err := e.find(ctx, c)
	if earlier == nil {
		return history, err
	}
	transcript, err := e.transcript(ctx, earlier)
	if err != nil || len(transcript) == 0 {
		return history, err
	}
	note := &agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: describeEarlier(transcript), Time: timestamppb.Now()}
	e.mu.Lock()
	defer e.mu.Unlock()
	c.record.Previous = earlier.GetId()
	e.journal.Message(c.record.GetId(), note)
	return append(history, note), nil
}

func (e *earlierVersions) find(ctx context.Context, c *call) (best *journalv1.Record, err error) {
	// One that starts afresh after an interruption or a failure has not been told yet, or no longer knows.
	if c.plan.Step != resume.Afresh || c.plan.Recording != 0 || c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_FORCED {
		return nil, nil
	}
	e.mu.Lock()
	var candidates []*journalv1.Record
	for _, record := range e.calls.ledger.EarlierVersions(c.claim, maxEarlierVersions) {
		if record.GetRoot() == c.record.GetRoot() {
			// The record itself may be claimed meanwhile.
			candidates = append(candidates, &journalv1.Record{Id: record.GetId(), Label: record.GetLabel()})
		}
	}
	e.mu.Unlock()
	if len(candidates) == 0 {
		return nil, nil
	}

	words, bestScore := wordsOf(c.prompt), 0.0
	for _, record := range candidates {
		theirs, err := e.promptOf(ctx, record.GetId())
		if err != nil {
			return nil, err
		}
		score := likeness(words, theirs)
		if record.GetLabel() == c.view.GetLabel() {
			score += sameTask
		}
		if score >= sameTask && score > bestScore {
			best, bestScore = record, score
		}
	}
	return best, nil
}

func (e *earlierVersions) promptOf(ctx context.Context, record int64) (words map[string]bool, err error) {
	e.loading.Lock()
	defer e.loading.Unlock()
	if e.prompts[record] == nil {
		err = e.setup.Store.Transcripts.Each(ctx, e.setup.Run.GetId(), record, func(opening *agentv1.Message) error {
			e.prompts[record] = wordsOf(opening.GetText())
			return db.ErrEnough
		})
	}
	return e.prompts[record], err
}

func wordsOf(prompt string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(plaintext.ClipBytes(prompt, errorBytes)) {
		words[strings.Clone(word)] = true
	}
	return words
}

// likeness is the share of their words that two prompts have in common.
func likeness(a, b map[string]bool) float64 {
	common := 0
	for word := range a {
		if b[word] {
			common++
		}
	}
	return 2 * float64(common) / float64(max(1, len(a)+len(b)))
}

func describeEarlier(transcript []*agentv1.Message) string {
	var note strings.Builder
	fmt.Fprintf(&note, "The workflow was resumed. An agent had this task, which may be an earlier version of yours:\n%s\n",
		plaintext.Quote(plaintext.ClipBytes(transcript[0].GetText(), errorBytes)))
	note.WriteString("That agent made these calls, and nothing has undone them:\n")
	writes := slices.DeleteFunc(toolUses(transcript), func(use toolUse) bool { return !use.wrote })
	for _, use := range writes[:min(len(writes), maxListedWrites)] {
		fmt.Fprintf(&note, "- %s %s\n", use.GetName(), plaintext.ClipBytes(use.GetArgumentsJson(), 2*previewBytes))
	}
	if more := len(writes) - maxListedWrites; more > 0 {
		fmt.Fprintf(&note, "- and %d more\n", more)
	}
	note.WriteString("If your task replaces that one, look at the present state and change its work to fit, instead of adding to it. " +
		"Do not repeat anything that must happen once, such as a push, a message or a pull request.")
	return note.String()
}
