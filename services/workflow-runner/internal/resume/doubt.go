package resume

import (
	"bytes"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

// doubt is an attempt's reason to check the records that came before it. It lasts until each is
// checked, since the attempt may stop, or write, before the script gets that far.
type doubt struct {
	position int64
	// lastChange is where the run had last changed the checkout, and lastInWorktree where it had last written in a worktree.
	lastChange, lastInWorktree int64
	// files are what others had changed.
	files Changes
	// environment has the programs and variables that had changed.
	environment []string
	// instructions says that the project's instructions had changed.
	instructions bool
}

// raiseDoubts folds in what an attempt is to check, or to take as it is.
func (h *History) raiseDoubts(attempt *journalv1.Attempt) {
	newInstructions := h.instructions != nil && !bytes.Equal(h.instructions, attempt.GetInstructions())
	h.instructions, h.Files.outside = attempt.GetInstructions(), nil
	put(&h.attemptTimes, attempt.GetPosition(), attempt.GetTime())
	if attempt.GetKeep() {
		h.doubts = nil
	}
	if !attempt.GetRecheck() || len(h.records) == 0 {
		return
	}
	d := doubt{
		position: attempt.GetPosition(), lastChange: h.lastChange(),
		files: attempt.GetChangedFiles(), environment: attempt.GetChangedEnvironment(), instructions: newInstructions,
	}
	for _, record := range h.records {
		if record.GetRoot() != "" {
			d.lastInWorktree = max(d.lastInWorktree, record.GetLastWrite().GetPosition())
		}
	}
	h.doubts = append(h.doubts, d)
}

// lastChange is where the run last changed the checkout; 0 if it never has.
func (h *History) lastChange() (position int64) {
	for id := range h.Files.changedBy {
		position = max(position, h.records[id].GetLastWrite().GetPosition())
	}
	return position
}

// MustAsk reports whether a person has to say what becomes of results that others' changes may have made stale.
// A run that has changed nothing is simply rechecked, since nothing was built on its results but other results.
// What an executor read cannot be rechecked.
func (h *History) MustAsk(o Options) bool {
	decided := o.Keep || o.Recheck || o.FreshAll || o.namesCalls() && !o.AskAboutChanges
	return !decided && len(o.ChangedFiles) > 0 && (h.lastChange() > 0 || h.usedExecutor())
}

func (h *History) usedExecutor() bool {
	return slices.ContainsFunc(h.Records(), func(record *journalv1.Record) bool {
		return record.GetExecutor() != "" && record.GetTurns() > 0 && record.GetState() != journalv1.RecordState_RECORD_STATE_RETIRED
	})
}

// Check says what to compare with the present before a record is used. The caller then tells
// the ledger that the record Holds, or takes the plan's Stale form.
type Check struct {
	// Files, if there are any, are the only changes that count. The record is older than some
	// of the run's own changes, which are history and no reason to do its work again.
	Files Changes
	// AfterWrite says that a writer which the call follows has written since. It may
	// have changed what the web or an MCP server would say, which otherwise stands.
	AfterWrite bool
	// Stale says that the record is older than that writer's whole work. A dry run, in which the writer did nothing, takes it as changed.
	Stale bool
	// Commands says that any command which cannot be run again counts as a difference. The agent
	// changed no file, so it ran them for what they print, as with a test.
	Commands bool
}

// seen is the position since which a record is known to have seen the files as they were.
func seen(record *journalv1.Record) int64 { return max(record.GetStarted(), record.GetChecked()) }

// suspicion is all that the doubts hold against one record.
type suspicion struct {
	// current is for a reader that none of the run's changes had come after, so that any difference is news.
	current      bool
	files        Changes
	environment  Changes
	instructions bool
}

func (l *Ledger) suspect(record *journalv1.Record, call Call) (s suspicion) {
	reader := record.GetLastWrite() == nil
	for _, d := range l.doubts {
		lastChange := d.lastChange
		if call.InWorktree {
			lastChange = d.lastInWorktree
		}
		if d.position > max(seen(record), record.GetCleared()) {
			for _, name := range d.environment {
				if slices.Contains(record.GetEnvironment(), name) {
					s.environment = append(s.environment, name)
				}
			}
		}
		switch {
		case d.position < seen(record):
		case reader && seen(record) > lastChange && record.GetExecutor() == "":
			s.current, s.instructions = true, s.instructions || d.instructions
		case sawCheckout(record, call) && len(d.files) > 0 && d.position > record.GetCleared():
			for _, file := range d.files {
				if concerns(file, record, l.changedBy[record.GetId()]) {
					s.files = append(s.files, file)
				}
			}
			// The run may have rewritten them itself.
			s.instructions = s.instructions || d.instructions && slices.ContainsFunc(d.files, isMarkdown)
		}
	}
	return s
}

// concerns is false for a part of git's state that the record did not read. A commit is also no news
// to an agent that changed files: it looked at its own work, which people commit before they resume.
func concerns(file string, record *journalv1.Record, changedFiles bool) bool {
	_, part := gitrepo.CutPart(file)
	return part == "" || slices.Contains(record.GetEnvironment(), file) && (!changedFiles || part == gitrepo.IgnoreRules)
}

// SplitGitParts takes the parts of git's state out of the names that have changed, since they count as changed files.
// It drops those that concern only readers which any resume rechecks.
func (h *History) SplitGitParts(changed []string) (parts, others []string) {
	lastChange := h.lastChange()
	for _, name := range changed {
		needsIt := func(record *journalv1.Record) bool {
			isRechecked := record.GetLastWrite() == nil && seen(record) > lastChange && record.GetExecutor() == ""
			return !isRechecked && record.GetState() != Retired && concerns(name, record, h.Files.changedBy[record.GetId()])
		}
		if _, part := gitrepo.CutPart(name); part == "" {
			others = append(others, name)
		} else if slices.ContainsFunc(h.Records(), needsIt) {
			parts = append(parts, name)
		}
	}
	return parts, others
}

// sawCheckout counts an isolated agent that left its copy of the checkout unchanged. A changed copy has gone its own way, to be merged.
func sawCheckout(record *journalv1.Record, call Call) bool {
	return !call.InWorktree && (record.GetWorktree() == nil || record.GetLastWrite() == nil)
}

// unorderedSince is for a call that comes after a writer of another lane has run again. Nothing shows that its lane waited
// for that writer, but it may have, through a variable. So the files that changed since that writer's attempt began are in
// doubt. It gives that time, or 0 if the record is no older.
func (l *Ledger) unorderedSince(record *journalv1.Record, call Call) int64 {
	known := max(seen(record), record.GetCleared(), record.GetLastWrite().GetPosition())
	if known > call.SettledWriteAttempt || !call.InWorktree && !sawCheckout(record, call) {
		return 0
	}
	return max(l.attemptTimes[call.SettledWriteAttempt], 1) // an attempt of the first release has no time
}

func isMarkdown(path string) bool { return strings.HasSuffix(path, ".md") }

// Holds records that a plan's check found no difference, so that later attempts need not repeat it.
func (l *Ledger) Holds(plan Plan) {
	if len(plan.Check.Files) > 0 {
		l.saveClaim(plan.Record, &journalv1.Claim{Cleared: plan.checkBegan})
	} else {
		l.saveClaim(plan.Record, &journalv1.Claim{Checked: plan.checkBegan})
	}
}
