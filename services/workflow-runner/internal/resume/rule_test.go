package resume_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// story writes a run's journal through the ledger, as attempts do, and reads it back for each new attempt.
type story struct {
	entries  []*journalv1.Entry
	position int64
	ledger   *resume.Ledger
	// follows is what the lane of the next call follows.
	followsMark, followsWrite int64
}

func (s *story) next() int64 {
	s.position++
	return s.position
}

func (s *story) save(entry *journalv1.Entry) { s.entries = append(s.entries, proto.CloneOf(entry)) }

func (s *story) history() *resume.History {
	history := &resume.History{}
	for _, entry := range s.entries {
		history.Apply(proto.CloneOf(entry))
	}
	return history
}

// attempt begins one, in a new lane. It reports whether a person would have had to be asked first.
func (s *story) attempt(o resume.Options) (mustAsk bool) {
	history := s.history()
	o.ChangedFiles = history.Files.Outside()
	if o.Instructions == nil {
		o.Instructions = []byte("as ever")
	}
	mustAsk = history.MustAsk(o)
	s.ledger = history.Begin(o, s.next, s.save)
	s.newLane()
	return mustAsk
}

func (s *story) newLane() { s.followsMark, s.followsWrite = 0, 0 }

// A name says what a call is: "$ text" is a command, "? text" a checkpoint, and any other an agent.
func (s *story) call(name string) resume.Call {
	call := resume.Call{Key: resume.AgentKey(&scriptv1.Agent{Prompt: name}, "", ""), Label: name, Kind: resume.Agent}
	call.FollowsMark, call.FollowsWrite = s.followsMark, s.followsWrite
	if command, ok := strings.CutPrefix(name, "$ "); ok {
		call.Kind, call.Command, call.Repeatable = resume.Command, command, strings.HasSuffix(command, "(repeatable)")
	} else if strings.HasPrefix(name, "? ") {
		call.Kind = resume.Checkpoint
	}
	return call
}

func (s *story) claim(name string) resume.Plan {
	return s.ledger.Claim(s.call(name), func(refusal *agentv1.Refusal) bool { return refusal.GetAllowRule() == "now allowed" })
}

// work is a call that has started.
type work struct {
	*story
	record *journalv1.Record
	began  int64
}

func (s *story) start(name string) work {
	w := work{story: s, began: s.next()}
	w.record = s.ledger.Start(s.call(name), s.claim(name), w.began)
	return w.saved()
}

func (w work) saved() work {
	w.ledger.Save(w.record)
	return w
}

func (w work) reads() work {
	w.record.Turns, w.record.ToolCalls = w.record.GetTurns()+1, w.record.GetToolCalls()+1
	return w.saved()
}

// runs is a write that changes no file of the project, such as a test or a push.
func (w work) runs() work {
	w.ledger.Wrote(w.reads().record, w.began)
	return w
}

func (w work) edits() work {
	w.runs().save(&journalv1.Entry{Kind: &journalv1.Entry_FileScan{FileScan: &journalv1.FileScan{Writers: []int64{w.record.GetId()}}}})
	return w
}

func (w work) with(change func(*journalv1.Record)) work {
	change(w.record)
	return w.saved()
}

func (w work) fails(state journalv1.RecordState) {
	w.with(func(r *journalv1.Record) { r.State = state })
}

// ends finishes the call, which the lane then follows.
func (w work) ends() {
	resume.Finish(w.record, `"done"`, w.next(), nil)
	w.ledger.Delivered(w.record)
	w.saved().follow(w.record)
}

func (s *story) follow(record *journalv1.Record) {
	s.followsMark = max(s.followsMark, s.ledger.WriteMark(record))
	s.followsWrite = max(s.followsWrite, record.GetLastWrite().GetPosition())
}

// reuse replays a call whose check, if it has one, holds.
func (s *story) reuse(name string) {
	plan := s.claim(name)
	if plan.Check != nil {
		s.ledger.Holds(plan)
	}
	s.follow(plan.Record)
}

func (s *story) someoneEdits(file string) {
	s.save(&journalv1.Entry{Kind: &journalv1.Entry_FileScan{FileScan: &journalv1.FileScan{Outside: []string{file}, Partial: true}}})
}

func (s *story) scriptEnds() {
	s.save(&journalv1.Entry{Kind: &journalv1.Entry_ScriptEnded{ScriptEnded: true}})
}

// redoFix is a resume in which the writer "fix" runs again, ahead of the call in question.
func (s *story) redoFix(o resume.Options) {
	o.Fresh = []string{"fix"}
	s.attempt(o)
	s.start("fix").edits().ends()
}

// overlap has "it" start in another lane while "fix" is at work, and then follow "fix" on a resume.
func (s *story) overlap(name string, does func(work) work) {
	fix := s.start("fix")
	does(s.start(name)).ends()
	fix.edits().ends()
	s.attempt(resume.Options{})
	s.reuse("fix")
}

// verdict is the part of a plan that the table speaks of.
type verdict struct {
	Step   resume.Step
	Reason runnerv1.LiveReason
	Check  *resume.Check
	Kept   bool
}

func TestTheRule(t *testing.T) {
	const (
		isNew       = runnerv1.LiveReason_LIVE_REASON_NEW
		failed      = runnerv1.LiveReason_LIVE_REASON_FAILED
		interrupted = runnerv1.LiveReason_LIVE_REASON_INTERRUPTED
		refused     = runnerv1.LiveReason_LIVE_REASON_REFUSED
		forced      = runnerv1.LiveReason_LIVE_REASON_FORCED
		stale       = runnerv1.LiveReason_LIVE_REASON_STALE
	)
	var (
		plain, keep, recheck = resume.Options{}, resume.Options{Keep: true}, resume.Options{Recheck: true}
		edited               = resume.Options{Changed: true}

		reused    = verdict{Step: resume.Reuse}
		rechecked = verdict{Step: resume.Reuse, Check: &resume.Check{}}
		blank     = verdict{Step: resume.Afresh, Reason: stale}
		restarted = verdict{Step: resume.Restart, Reason: stale}
		held      = verdict{Step: resume.Hold, Reason: stale}
		against   = verdict{Step: resume.Reuse, Check: &resume.Check{Files: resume.Changes{"a.go"}}}
	)
	// Each story ends with the call "it", unless the row names another.
	for _, row := range []struct {
		rule  string
		story func(*story)
		call  string
		want  verdict
	}{
		// By the record's own state.
		{"a call with no record is new", func(s *story) { s.attempt(plain) }, "it", verdict{Reason: isNew}},
		{"an answer that rests on no read is reused", func(s *story) { s.start("it").ends(); s.attempt(plain) }, "it", reused},
		{"each record serves one call", func(s *story) {
			s.start("it").ends()
			s.attempt(plain)
			s.reuse("it")
		}, "it", verdict{Reason: isNew}},
		{"an interrupted writer goes on", func(s *story) {
			s.start("it").edits()
			s.attempt(plain)
		}, "it", verdict{Step: resume.Continue, Reason: interrupted}},
		{"an interrupted reader goes on, once rechecked", func(s *story) {
			s.start("it").reads()
			s.attempt(plain)
		}, "it", verdict{Step: resume.Continue, Reason: interrupted, Check: &resume.Check{}}},
		{"one that the endpoint failed goes on", func(s *story) {
			s.start("it").edits().fails(resume.FailedAtEndpoint)
			s.attempt(plain)
		}, "it", verdict{Step: resume.Continue, Reason: failed}},
		{"a reader that failed by itself starts blank", func(s *story) {
			s.start("it").reads().fails(resume.Failed)
			s.attempt(plain)
		}, "it", verdict{Reason: failed}},
		{"a writer never starts blank", func(s *story) {
			s.start("it").runs().fails(resume.Failed)
			s.attempt(plain)
		}, "it", verdict{Step: resume.Restart, Reason: failed}},
		{"unless it is named", func(s *story) {
			s.start("it").runs().ends()
			s.attempt(resume.Options{FreshRecords: []int64{1}})
		}, "it", verdict{Reason: forced}},
		{"one whose refused call is now allowed goes on", func(s *story) {
			s.start("it").edits().with(func(r *journalv1.Record) { r.Refusals = []*agentv1.Refusal{{AllowRule: "now allowed"}} }).ends()
			s.attempt(plain)
		}, "it", verdict{Step: resume.Continue, Reason: refused}},

		// After a writer that the call follows.
		{"a reader is rechecked, web and MCP included", func(s *story) {
			s.start("fix").edits().ends()
			s.start("it").reads().ends()
			s.redoFix(keep)
		}, "it", verdict{Step: resume.Reuse, Check: &resume.Check{AfterWrite: true, Stale: true}}},
		{"an answer that rests on no read is given anew", func(s *story) {
			s.start("fix").edits().ends()
			s.start("it").ends()
			s.redoFix(plain)
		}, "it", blank},
		{"a writer is told, and goes on", func(s *story) {
			s.start("fix").edits().ends()
			s.start("it").runs().ends()
			s.redoFix(plain)
		}, "it", restarted},
		{"a checkpoint is asked again", func(s *story) {
			s.start("fix").edits().ends()
			s.start("? ship").ends()
			s.redoFix(plain)
		}, "? ship", blank},
		{"another lane is not affected", func(s *story) {
			s.start("fix").edits().ends()
			s.start("it").runs().ends()
			s.redoFix(plain)
			s.newLane()
		}, "it", reused},

		// Beside a writer that the call now follows, as in a pool that a script makes by hand.
		{"a writer is spared", func(s *story) { s.overlap("it", work.edits) }, "it", reused},
		{"a reader is not", func(s *story) {
			s.overlap("it", work.reads)
		}, "it", verdict{Step: resume.Reuse, Check: &resume.Check{AfterWrite: true}}},
		{"nor a test that may be another lane's", func(s *story) { s.overlap("it", work.runs) }, "it", restarted},

		// Commands that are not read-only.
		{"a stale one is held", func(s *story) {
			s.start("fix").edits().ends()
			s.start("$ push").runs().ends()
			s.redoFix(plain)
		}, "$ push", held},
		{"unless the script calls it repeatable", func(s *story) {
			s.start("fix").edits().ends()
			s.start("$ test (repeatable)").runs().ends()
			s.redoFix(plain)
		}, "$ test (repeatable)", restarted},
		{"or the sandbox contained it", func(s *story) {
			s.start("fix").edits().ends()
			s.start("$ test").runs().with(func(r *journalv1.Record) { r.Contained = true }).ends()
			s.redoFix(plain)
		}, "$ test", restarted},
		{"its result can be kept, for good", func(s *story) {
			s.start("fix").edits().ends()
			s.start("$ push").runs().ends()
			s.redoFix(keep)
			s.reuse("$ push")
			s.attempt(plain)
			s.reuse("fix")
		}, "$ push", reused},
		{"one that was cut off is held", func(s *story) {
			s.start("$ push").runs()
			s.attempt(plain)
		}, "$ push", verdict{Step: resume.Hold, Reason: interrupted}},
		{"or skipped", func(s *story) {
			s.start("$ push").runs()
			s.attempt(keep)
		}, "$ push", verdict{Step: resume.Skip, Reason: interrupted}},

		// When others may have changed files.
		{"a reader is rechecked", func(s *story) { s.start("it").reads().ends(); s.attempt(plain) }, "it", rechecked},
		{"so is a read-only command", func(s *story) { s.start("$ cat").ends(); s.attempt(plain) }, "$ cat", rechecked},
		{"unless results are to be kept", func(s *story) { s.start("it").reads().ends(); s.attempt(keep) }, "it", reused},
		{"a write that changed no file is no reason not to", func(s *story) {
			s.start("it").reads().ends()
			s.start("$ go version").runs().ends()
			s.attempt(plain)
		}, "it", rechecked},
		{"the run's own later changes are history", func(s *story) {
			s.start("it").reads().ends()
			s.start("fix").edits().ends()
			s.attempt(plain)
		}, "it", reused},
		{"but a recheck that is owed is not forgotten", func(s *story) {
			s.start("it").reads().ends()
			s.attempt(plain)
			s.start("fix").edits().ends()
			s.attempt(plain)
		}, "it", rechecked},
		{"an earlier reader is checked against others' changes alone", func(s *story) {
			s.start("it").reads().ends()
			s.start("fix").edits().ends()
			s.someoneEdits("a.go")
			s.attempt(recheck)
		}, "it", against},
		{"and only once", func(s *story) {
			s.start("it").reads().ends()
			s.start("fix").edits().ends()
			s.someoneEdits("a.go")
			s.attempt(recheck)
			s.reuse("it")
			s.attempt(plain)
		}, "it", reused},
		{"so is a writer", func(s *story) {
			s.start("it").edits().ends()
			s.someoneEdits("a.go")
			s.attempt(recheck)
		}, "it", against},
		{"what a test printed cannot be checked", func(s *story) {
			s.start("it").runs().ends()
			s.someoneEdits("a.go")
			s.attempt(plain)
		}, "it", verdict{Step: resume.Reuse, Check: &resume.Check{Files: resume.Changes{"a.go"}, Commands: true}}},
		{"so such a command is stale", func(s *story) {
			s.start("$ test").runs().ends()
			s.someoneEdits("a.go")
			s.attempt(plain)
		}, "$ test", held},
		{"so is a program that made changes, which may have read the file", func(s *story) {
			s.start("$ generate").edits().ends()
			s.someoneEdits("a.go")
			s.attempt(recheck)
		}, "$ generate", held},
		{"but not a command that opens only what it names", func(s *story) {
			s.start("$ cp b.go c.go").edits().ends()
			s.someoneEdits("a.go")
			s.attempt(recheck)
		}, "$ cp b.go c.go", reused},
		{"unless it names the file", func(s *story) {
			s.start("$ cp a.go b.go").edits().ends()
			s.someoneEdits("a.go")
			s.attempt(recheck)
		}, "$ cp a.go b.go", held},
		{"new instructions make a reader stale", func(s *story) {
			s.start("it").ends()
			s.attempt(resume.Options{Instructions: []byte("new")})
		}, "it", blank},

		// After the script is edited.
		{"a writer that it dropped is forgotten", func(s *story) {
			s.start("it").edits().ends()
			s.attempt(edited)
			s.start("other").edits().ends()
			s.scriptEnds()
			s.attempt(edited)
		}, "it", verdict{Reason: isNew}},
		{"one that it may only not have reached is stale", func(s *story) {
			s.start("it").edits().ends()
			s.attempt(edited)
			s.start("other").edits().ends()
			s.attempt(edited)
		}, "it", restarted},
		{"a person's answer stands", func(s *story) { s.start("? ship").ends(); s.attempt(edited) }, "? ship", reused},
		{"but not for a model's edit", func(s *story) {
			s.start("? ship").ends()
			s.attempt(resume.Options{Changed: true, ByModel: true})
		}, "? ship", verdict{Reason: forced}},
	} {
		t.Run(row.rule, func(t *testing.T) {
			s := &story{}
			s.attempt(plain)
			row.story(s)
			plan := s.claim(row.call)
			if diff := cmp.Diff(row.want, verdict{plan.Step, plan.Reason, plan.Check, plan.Kept}); diff != "" {
				t.Errorf("the plan differs (-want +got):\n%s", diff)
			}
		})
	}
}

func TestOnlyARunThatChangedFilesAsksAboutOthersChanges(t *testing.T) {
	for name, row := range map[string]struct {
		does    func(work) work
		options resume.Options
		asks    bool
	}{
		"it only read":             {does: work.reads},
		"it changed nothing":       {does: work.runs},
		"it changed files":         {does: work.edits, asks: true},
		"and is told to keep":      {does: work.edits, options: resume.Options{Keep: true}},
		"and is told to recheck":   {does: work.edits, options: resume.Options{Recheck: true}},
		"and is told what to redo": {does: work.edits, options: resume.Options{Fresh: []string{"it"}}},
	} {
		s := &story{}
		s.attempt(resume.Options{})
		row.does(s.start("it")).ends()
		s.someoneEdits("a.go")
		if asks, again := s.attempt(row.options), s.attempt(resume.Options{}); asks != row.asks || again {
			t.Errorf("%s: asks = %v, and then %v", name, asks, again)
		}
	}
}

func TestWhatAnAttemptInherits(t *testing.T) {
	type request = runnerv1.ResumeRunRequest
	type policy = runnerv1.Policy
	const resumed, recovered = runnerv1.StartMode_START_MODE_RESUME, runnerv1.StartMode_START_MODE_RECOVERY
	locked := &runnerv1.Origin{Model: true, NameOnly: true}
	flags := &policy{ApprovalMode: "yolo", Allow: []string{"Bash"}, Model: "m", Budget: 9}
	for name, row := range map[string]struct {
		origin  *runnerv1.Origin
		stored  *policy
		request *request
		mode    runnerv1.StartMode
		want    resume.Inheritance
	}{
		"flags stay, but not who watches": {
			stored: &policy{ApprovalMode: "yolo", Attended: true}, mode: resumed,
			want: resume.Inheritance{Policy: &policy{ApprovalMode: "yolo"}},
		},
		"new flags replace the old": {
			stored: flags, request: &request{Policy: &policy{Allow: []string{"Edit"}, Model: "n"}}, mode: resumed,
			want: resume.Inheritance{Policy: &policy{ApprovalMode: "yolo", Allow: []string{"Edit"}, Model: "n", Budget: 9}},
		},
		"a model gets no permission of a person's": {
			stored: flags, request: &request{Origin: locked}, mode: resumed,
			want: resume.Inheritance{Origin: locked, Policy: &policy{Model: "m", Budget: 9}},
		},
		"the lock stays, and so do the bytes that were approved": {
			origin: locked, request: &request{Origin: &runnerv1.Origin{}}, mode: resumed,
			want: resume.Inheritance{Origin: locked, Policy: &policy{}, RecordedInputs: true},
		},
		"a recovery goes on as it was, and makes no flag of its mode": {
			stored: &policy{Attended: true}, mode: recovered,
			want: resume.Inheritance{Policy: &policy{Attended: true}, ModeCeiling: "auto-edit", ResumeName: "audit", RecordedInputs: true},
		},
	} {
		last := &runnerv1.Run{Origin: row.origin, ApprovalMode: "auto-edit", ResumeName: "audit"}
		if diff := cmp.Diff(row.want, resume.Inherit(last, row.stored, row.request, row.mode), protocmp.Transform()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnUnknownLabelInARunWithNoCallsListsNone(t *testing.T) {
	const want = `no call of this run has the label or the id "fix"; it has made no call with a label`
	if err := new(resume.History).CheckLabel("fix"); err == nil || err.Error() != want {
		t.Errorf("the error is %v; want %s", err, want)
	}
}
