package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// maxAttempts keeps positions, which are counted from the attempt's number, far from overflowing.
const maxAttempts = 1 << 24

// Verified is a file that is whole, and that holds a run in the form that the runner relies on.
type Verified struct {
	Run    *runnerv1.Run
	Digest []byte
}

// Verify reads a whole file, and stores nothing. Anyone can compute a checksum, so it does not trust the form either.
func Verify(ctx context.Context, file io.Reader) (Verified, error) {
	var v verifier
	digest, err := Read(file, func(part *journalv1.ExportPart) error {
		if fault := v.faultIn(part); fault != "" {
			return fmt.Errorf("%w: %s", ErrDamaged, fault)
		}
		return ctx.Err()
	})
	if err == nil && (!v.hasDefinition || !v.hasAttempt) {
		err = fmt.Errorf("%w: it lacks the run's script or its history", ErrDamaged)
	}
	return Verified{Run: v.run, Digest: digest}, err
}

type verifier struct {
	run                       *runnerv1.Run
	stream, position          int64
	hasDefinition, hasAttempt bool
}

func (v *verifier) faultIn(part *journalv1.ExportPart) string {
	if v.run == nil {
		v.run = part.GetRun()
		return faultInRun(v.run)
	}
	stream, entry := journal.EntryOf(part)
	position := part.GetPosition()
	inOrder := v.position == 0 || cmp.Or(cmp.Compare(stream, v.stream), cmp.Compare(position, v.position)) > 0
	inAttempt := position > journal.AttemptStart(1) && position < journal.AttemptStart(v.run.GetAttempt()+1)-1
	v.stream, v.position = stream, position
	v.hasDefinition = v.hasDefinition || part.GetDefinition() != nil
	switch {
	case entry == nil:
		return "it has an entry of no known kind"
	case !inOrder || !inAttempt:
		return "its entries are out of order"
	case part.GetHistory() != nil:
		return v.faultInHistory(part.GetHistory())
	}
	return ""
}

func faultInRun(run *runnerv1.Run) string {
	// The id becomes part of paths and branch names.
	if isID, _ := regexp.MatchString(`^wf_[0-9a-f]{1,32}$`, run.GetId()); !isID {
		return "it does not begin with a run"
	}
	counted := run.GetAgents() != nil && !slices.ContainsFunc(run.GetPhases(), func(p *runnerv1.Phase) bool { return p.GetAgents() == nil })
	numbered := run.GetAttempt() >= 1 && run.GetAttempt() <= maxAttempts && run.GetCursor() < journal.AttemptStart(run.GetAttempt()+1)
	if !counted || !numbered || !run.GetCreateTime().IsValid() || strings.ContainsRune(run.GetName(), 0) {
		return "the run's summary is not valid"
	}
	return ""
}

func (v *verifier) faultInHistory(entry *journalv1.Entry) string {
	if !v.hasAttempt && entry.GetAttempt().GetGeneration() < 1 {
		return "its history does not begin with an attempt"
	}
	v.hasAttempt = true
	isKey := func(key []byte) bool { return len(key) == len(resume.Key{}) }
	switch kind := entry.GetKind().(type) {
	case *journalv1.Entry_Record:
		if kind.Record.GetId() < 1 || !isKey(kind.Record.GetKey()) {
			return "it has a call with no id or key"
		}
	case *journalv1.Entry_RepeatedKey:
		if !isKey(kind.RepeatedKey) {
			return "it has a call with no key"
		}
	}
	return ""
}
