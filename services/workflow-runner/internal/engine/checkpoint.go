package engine

import (
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// checkpoints is the kind of checkpoint(). One holds no slot and has no deadline: silence is never approval.
type checkpoints struct {
	*core
	approvals *approvals
}

func (*checkpoints) describe(sc *scriptv1.Call) (runnerv1.CallKind, string) {
	return runnerv1.CallKind_CALL_KIND_CHECKPOINT, sc.GetCheckpoint().GetQuestion()
}

func (*checkpoints) key(sc *scriptv1.Call) (resume.Key, error) {
	return resume.CheckpointKey(sc.GetCheckpoint()), nil
}

func (k *checkpoints) admit(calls []*call) {
	if k.setup.DryRun {
		k.makeUp(calls)
		return
	}
	for _, c := range calls {
		choices := c.script.GetCheckpoint().GetChoices()
		k.approvals.broker.Post(&request{Kind: approval.Checkpoint, Owner: c, Question: c.prompt, Choices: choices})
	}
	if !k.attended() {
		k.end(ending{status: statusPaused, cause: "a checkpoint waits for an answer: " + clip(calls[0].prompt)})
	}
}

func (k *checkpoints) makeUp(calls []*call) {
	defer k.outbox.deliver()
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range calls {
		k.calls.makeUp(c, plaintext.Quote(append(c.script.GetCheckpoint().GetChoices(), "yes")[0]))
	}
}

// StoredCheckpoint is an open checkpoint of a run that is not live, as the journal holds it.
type StoredCheckpoint struct {
	Run     *runnerv1.Run
	Request *runnerv1.Request
	Call    *runnerv1.Call
	Record  *journalv1.Record
}

// Answer finishes the checkpoint, so that a resume replays the answer, and takes it off the run's
// requests. If the answer does not fit, nothing is written.
func (s StoredCheckpoint) Answer(ctx context.Context, w *journal.Writer, answer *runnerv1.AnswerRequestRequest) error {
	choice, err := approval.Choice(s.Request.GetChoices(), answer.GetAnswer())
	if err != nil {
		return err
	}
	w.Group.Lock()
	defer w.Group.Unlock()
	resume.Finish(s.Record, plaintext.Quote(choice), w.Next(), timestamppb.Now())
	w.History(resume.RecordEntry(s.Record))
	s.Call.Status, s.Call.Result, s.Call.EndTime = callCompleted, clip(choice), s.Record.GetEndTime()
	s.Call.Activity, s.Call.Waiting = "", false
	w.Call(s.Call)
	storeAnswer(w, s.Request, approval.Answer{Text: choice, Actor: answer.GetActor()})
	w.Audit(journal.AuditEntry(audit.Declared(ctx, answer.GetActor()), s.Run, approval.CheckpointEntry(s.Request.GetQuestion(), choice)))

	s.Run.Requests = slices.DeleteFunc(s.Run.Requests, func(r *runnerv1.Request) bool { return r == s.Request })
	if len(s.Run.GetRequests()) == 0 && s.Run.GetStatus() == statusPaused {
		s.Run.Error = ""
	}
	return nil
}
