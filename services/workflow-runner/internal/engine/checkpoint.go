package engine

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// openCheckpoint puts the question. It holds no slot and has no deadline: silence is never approval.
func (a *Attempt) openCheckpoint(c *call) {
	checkpoint := c.script.GetCheckpoint()
	if a.setup.DryRun {
		a.makeUp(c, plaintext.Quote(append(checkpoint.GetChoices(), "yes")[0]))
		return
	}
	c.view.Activity, c.view.Waiting = "waiting for an answer", true
	a.start(c)
	a.raise(&request{checkpoint: c, shown: &runnerv1.Request{
		Call: c.view.GetId(), Label: c.view.GetLabel(), Question: plaintext.ClipBytes(checkpoint.GetQuestion(), maxDetailBytes), Choices: checkpoint.GetChoices(),
	}})
	if !a.attended() {
		a.pause("a checkpoint waits for an answer: " + c.view.GetPrompt())
	}
}

// Choice returns a checkpoint's answer as the script spelt it.
func Choice(request *runnerv1.Request, answer string) (string, error) {
	answer, choices := strings.TrimSpace(answer), request.GetChoices()
	if len(choices) == 0 && answer != "" || slices.Contains(choices, answer) {
		return answer, nil
	}
	if len(choices) == 0 {
		return "", fmt.Errorf("%w: it is empty", ErrBadAnswer)
	}
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(strings.TrimSpace(choice), answer) }); i >= 0 {
		return choices[i], nil
	}
	return "", fmt.Errorf("%w: the choices are %s", ErrBadAnswer, strings.Join(choices, ", "))
}

// AnswerAtRest finishes the checkpoint of a run that is not live, so that a resume replays the answer.
func AnswerAtRest(w *journal.Writer, view *runnerv1.Call, record *journalv1.Record, choice string) {
	record.State, record.ValueJson, record.Finished, record.EndTime = ledger.Finished, plaintext.Quote(choice), w.Next(), timestamppb.Now()
	w.History(ledger.RecordEntry(record))
	view.Status, view.Result, view.EndTime = runnerv1.CallStatus_CALL_STATUS_COMPLETED, previewOf(record.GetValueJson()), record.GetEndTime()
	view.Activity, view.Waiting = "", false
	w.Call(view)
}
