package filewatch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// foldedJournal keeps what a resume would read.
type foldedJournal struct {
	mu       sync.Mutex
	position int64
	history  resume.History
}

func (j *foldedJournal) Next() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.position++
	return j.position
}

func (j *foldedJournal) History(entry *journalv1.Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.history.Apply(proto.CloneOf(entry))
}

func TestAnEditIsNoticedAlthoughTheNextCommandWritesOverIt(t *testing.T) {
	for name, c := range map[string]struct {
		pause               time.Duration
		named, besideAnEdit bool
	}{
		"after a pause":                 {pause: commandGap},
		"while an edit is under way":    {pause: commandGap, besideAnEdit: true},
		"at once, if it names the file": {named: true},
	} {
		t.Run(name, func(t *testing.T) {
			workspace, journal := fspath.Real(t.TempDir()), &foldedJournal{}
			w := New(NewProject(workspace, t.TempDir()), nil, journal)
			shared, edited := filepath.Join(workspace, "shared"), filepath.Join(workspace, "edited")
			write := func(path, text string) error { return os.WriteFile(path, []byte(text), 0o600) }
			command := func(text string) error {
				err := w.BeforeWrite(t.Context(), nil)
				if c.named {
					w.Inspect([]string{shared})
				}
				defer w.BeginWrite(1, nil)()
				return errors.Join(err, write(shared, text))
			}

			err := errors.Join(command("first"), write(shared, "someone else's"))
			gitrepo.AwaitFileClock(time.Now())
			time.Sleep(c.pause)
			endEdit := func() {}
			if c.besideAnEdit {
				endEdit = w.BeginWrite(2, []string{edited})
			}
			if err = errors.Join(err, command("second")); c.besideAnEdit {
				err = errors.Join(err, write(edited, "the run's"))
			}
			endEdit()
			if err := errors.Join(err, w.Close(t.Context())); err != nil {
				t.Fatal(err)
			}
			if got := journal.history.Files.Outside(); !slices.Equal(got, resume.Changes{"shared"}) {
				t.Errorf("others changed %q", got)
			}
		})
	}
}
