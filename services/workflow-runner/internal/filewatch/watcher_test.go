package filewatch

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/dirwatch"
	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// foldedJournal keeps what a resume would read.
type foldedJournal struct {
	mu       sync.Mutex
	position int64
	history  resume.History
	// duringCommit, if set, runs in the next commit.
	duringCommit func()
	// failed has it store nothing more.
	failed bool
}

func (j *foldedJournal) Commit(context.Context) error {
	if during := j.duringCommit; during != nil {
		j.duringCommit = nil
		during()
	}
	if j.failed {
		return errors.New("the disk is full")
	}
	return nil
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
	if !j.failed {
		j.history.Apply(proto.CloneOf(entry))
	}
}

// project is a repository that ignores out/ and node_modules/, with a Watcher on it.
type project struct {
	*testing.T
	*Watcher
	root, home string
	folded     *foldedJournal
}

// forEachWayToWatch runs a test with the kernel's notices, where there are any, and with polling.
func forEachWayToWatch(t *testing.T, test func(p *project)) {
	for name, polls := range map[string]bool{"notices": false, "polling": true} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			if polls {
				p.newKernelWatcher = func(string, dirwatch.Scope) *dirwatch.Watcher { return nil }
			}
			test(p)
		})
	}
}

func newProject(t *testing.T) *project {
	t.Parallel()
	p := &project{T: t, root: fspath.Real(t.TempDir()), home: t.TempDir(), folded: &foldedJournal{}}
	p.must(exec.CommandContext(t.Context(), "git", "init", "-q", p.root).Run())
	p.must(os.WriteFile(p.path(".gitignore"), []byte("out/\nnode_modules/\n"), 0o600))
	p.write("shared", "src/a", "src/b", "out/p/a", "out/p/b", "node_modules/p/a")
	nextTick()
	p.Watcher = New(NewProject(p.root, p.home), nil, p.folded)
	t.Cleanup(p.Release)
	p.folded.History(&journalv1.Entry{Kind: &journalv1.Entry_Attempt{Attempt: &journalv1.Attempt{Generation: 1, Position: 1}}})
	return p
}

// nextTick keeps what comes before and after it apart on the file system's clock.
func nextTick() { gitrepo.AwaitFileClock(time.Now()) }

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) path(name string) string { return filepath.Join(p.root, name) }

func (p *project) write(names ...string) {
	for _, name := range names {
		p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o700))
		p.must(os.WriteFile(p.path(name), []byte(rand.Text()), 0o600))
	}
}

func (p *project) remove(name string) { p.must(os.Remove(p.path(name))) }

func (p *project) begin(intent Intent) *Write {
	write := p.NewWrite(intent)
	p.must(write.Begin(p.Context()))
	return write
}

// command is one of the run's, which writes these files.
func (p *project) command(names ...string) {
	p.must(p.Prepare(p.Context()))
	defer p.begin(Intent{Record: 1}).End(p.Context())
	p.write(names...)
}

func (p *project) edit(name string) {
	defer p.begin(Intent{Record: 2, Paths: []string{p.path(name)}}).End(p.Context())
	p.write(name)
}

// wantOutside checks what a resume would put down to others.
func (p *project) wantOutside(want ...string) {
	p.Helper()
	p.folded.mu.Lock()
	defer p.folded.mu.Unlock()
	history := &p.folded.history
	scan, err := NewProject(p.root, p.home).Resume(p.Context(), history)
	p.must(err)
	history.Apply(&journalv1.Entry{Kind: &journalv1.Entry_FileScan{FileScan: scan}})
	if got := history.Files.Outside(); !slices.Equal(got, want) {
		p.Errorf("others changed %q; want %q", got, want)
	}
}

func TestAnEditsTemporaryFileIsNoOnesChange(t *testing.T) {
	forEachWayToWatch(t, func(p *project) {
		temp := filepath.Join("src", files.TempName())
		edit := p.begin(Intent{Record: 2, Paths: []string{p.path("src/a")}})
		p.write(temp)
		p.command() // its scan comes before the rename
		p.must(os.Rename(p.path(temp), p.path("src/a")))
		edit.End(p.Context())
		nextTick()
		p.write("src/theirs") // now the folder's time is that of their change
		p.wantOutside("src/theirs")
	})
}

func TestAFileThatOnlyLooksTemporaryCountsDuringAnEdit(t *testing.T) {
	forEachWayToWatch(t, func(p *project) {
		edit := p.begin(Intent{Record: 2, Paths: []string{p.path("src/a")}})
		p.write("src/a", ".skein-notes")
		edit.End(p.Context())
		p.wantOutside(".skein-notes")
	})
}

func TestAChangeBetweenTwoWritesIsNotCoveredUp(t *testing.T) {
	for name, c := range map[string]struct {
		others, run func(*project)
		want        []string
	}{
		"none": {func(*project) {}, func(p *project) { p.edit("out/new/x"); p.command("shared", "out/p/c"); p.command("out/new/y") }, nil},
		"an edit that the next command writes over": {
			func(p *project) { p.write("shared") }, func(p *project) { p.command("shared") }, []string{"shared"},
		},
		"the same in an ignored file": {
			func(p *project) { p.write("out/p/a") }, func(p *project) { p.command("out/p/a") }, []string{"out/p/a"},
		},
		"the same in a package": {
			func(p *project) { p.write("node_modules/p/a") }, func(p *project) { p.command("node_modules/p/a") },
			[]string{"node_modules/p/a"},
		},
		"the same, with an edit in between": {
			func(p *project) { p.write("out/p/a") }, func(p *project) { p.edit("src/b"); p.command("out/p/a") }, []string{"out/p/a"},
		},
		"the same, while an edit is under way": {
			func(p *project) { p.write("shared") },
			func(p *project) {
				defer p.begin(Intent{Record: 2, Paths: []string{p.path("edited")}}).End(p.Context())
				p.command("shared")
				p.write("edited")
			},
			[]string{"shared"},
		},
		"a removal beside the command's new file": {
			func(p *project) { p.remove("src/a") }, func(p *project) { p.command("src/c") }, []string{"src/a"},
		},
		"the same in an ignored folder": {
			func(p *project) { p.remove("out/p/a") }, func(p *project) { p.command("out/p/c") }, []string{"out/p"},
		},
		"the same beside an edit's new file": {
			func(p *project) { p.remove("out/p/a") }, func(p *project) { p.edit("out/p/c") }, []string{"out/p"},
		},
		"the same in a folder that the run made": {
			func(p *project) { p.remove("out/made/a") }, func(p *project) { p.command("out/made/c") }, []string{"out/made"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachWayToWatch(t, func(p *project) {
				p.command("shared", "out/made/a")
				c.others(p)
				nextTick()
				c.run(p)
				p.must(p.Close(p.Context()))
				p.wantOutside(c.want...)
			})
		})
	}
}

func TestARunOfTheFirstReleaseIsJudgedByItsTranscripts(t *testing.T) {
	for name, c := range map[string]struct {
		during, after func(*project)
		killed        bool
		want          []string
	}{
		"nothing changed":              {},
		"nothing changed after a kill": {killed: true},
		"an ignored file":              {after: func(p *project) { p.write("out/p/a") }, want: []string{"out/p/a"}},
		"a removed ignored folder":     {after: func(p *project) { p.must(os.RemoveAll(p.path("out"))) }, want: []string{"."}},
		"an edit during the run":       {during: func(p *project) { p.write("src/a") }, want: []string{"src/a"}},
		"an edit after a kill":         {after: func(p *project) { p.write("src/a") }, killed: true, want: []string{"src/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			step := func(change func(*project)) *timestamppb.Timestamp {
				if nextTick(); change != nil {
					change(p)
				}
				defer nextTick()
				return timestamppb.Now()
			}
			record := &journalv1.Record{Id: 1, StartTime: step(nil), LastWrite: &journalv1.Write{Position: 2}}
			transcript := []*agentv1.Message{
				{Role: agentv1.Role_ROLE_TOOL_START, ToolCallId: "a", Writes: true, Time: step(nil)},
				{Role: agentv1.Role_ROLE_TOOL, ToolCallId: "a", Time: step(func(p *project) { p.write("shared", "out/p/b") })},
			}
			record.EndTime = step(c.during)
			p.folded.History(&journalv1.Entry{Kind: &journalv1.Entry_Attempt{Attempt: &journalv1.Attempt{Generation: 1}}})
			p.folded.History(resume.RecordEntry(record))
			if !c.killed {
				scan, err := p.project.scanner.Scan(t.Context(), nil, time.Time{}, nil)
				p.must(err)
				isIgnored := func(key, _ string) bool { return strings.HasSuffix(key, "/") }
				maps.DeleteFunc(scan.Fingerprint, isIgnored)
				tree := &journalv1.Tree{Fingerprint: scan.Fingerprint.Encode(nil)}
				p.folded.History(&journalv1.Entry{Kind: &journalv1.Entry_Tree{Tree: tree}})
			}
			step(c.after)
			RecoverSpans(&p.folded.history, 1, transcript)
			p.wantOutside(c.want...)
		})
	}
}

func TestASurveyShowsWhichFoundFileHasGone(t *testing.T) {
	p := newProject(t)
	p.Read([]string{p.root})
	p.Survey()
	for surveyed := false; !surveyed; nextTick() {
		p.scanning.Lock()
		surveyed = p.project.known != nil
		p.scanning.Unlock()
	}
	p.remove("src/a")
	p.write("src/c")
	nextTick()
	p.edit("shared")
	p.wantOutside("src/a", "src/c")
}
