package filewatch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

func TestAChangeWhileACommandWaitsToStartIsNoticed(t *testing.T) {
	forEachWayToWatch(t, func(p *project) {
		p.command()
		p.must(p.Prepare(p.Context()))
		write := p.NewWrite(Intent{Record: 1})
		p.write("shared", "out/p/a")
		nextTick()
		p.must(write.Begin(p.Context()))
		p.write("shared", "out/p/a")
		write.End(p.Context())
		p.wantOutside("out/p/a", "shared")
	})
}

func TestAChangeWhileTheStoreHoldsACommandUpIsNoticed(t *testing.T) {
	forEachWayToWatch(t, func(p *project) {
		p.command()
		p.lastDelay = -time.Hour // so that any commit counts as slow
		p.folded.duringCommit = func() {
			nextTick()
			p.write("shared", "out/p/a")
			nextTick()
		}
		p.command("shared", "out/p/a", "src/a")
		p.wantOutside("out/p/a", "shared")
	})
}

// fallSilent has the write's last heartbeat lie long ago, as after Ctrl-Z.
func (p *project) fallSilent(write *Write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	write.heard = write.heard.Add(-time.Hour)
}

func TestACommandCountsAsRunningOnlyWhileItIsHeardOf(t *testing.T) {
	for name, c := range map[string]struct {
		afterwards func(*project, *Write)
		want       []string
	}{
		"its end comes after the silence": {func(*project, *Write) {}, []string{"shared"}},
		"so does a heartbeat, which may be an old one": {
			func(_ *project, write *Write) { write.Heartbeat(); write.Heartbeat() }, []string{"shared"},
		},
		"another command writes over the change": {func(p *project, _ *Write) { p.command("shared") }, []string{"shared"}},
		"it turns out to be running still": {
			func(_ *project, write *Write) {
				write.Heartbeat()
				write.woke = write.woke.Add(-maxDelay)
				write.Heartbeat()
			},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachWayToWatch(t, func(p *project) {
				write := p.begin(Intent{Record: 1, RemoteHeartbeat: time.Minute})
				p.write("src/a")
				write.Heartbeat()
				p.fallSilent(write)
				nextTick()
				p.write("shared")
				nextTick()
				c.afterwards(p, write)
				write.End(p.Context())
				p.command("shared")
				p.wantOutside(c.want...)
			})
		})
	}
}

func TestAKilledCommandEndsAtItsMarker(t *testing.T) {
	for name, c := range map[string]struct {
		marked bool
		// lease is what was left of it at the kill.
		lease time.Duration
		want  []string
	}{
		"with one, its own changes are known":   {marked: true, lease: time.Hour, want: []string{"later"}},
		"without, they are in doubt":            {lease: time.Hour, want: []string{"later", "own"}},
		"and also if the process was suspended": {marked: true, lease: -time.Hour, want: []string{"later", "own"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.must(p.Prepare(t.Context()))
			now := time.Now().UnixNano()
			span := &journalv1.WriteSpan{Record: 1, Start: now, Alive: now, End: now + int64(c.lease)}
			if c.marked {
				span.EndMarker = filepath.Join(p.home, "marker")
			}
			p.saveSpan(span)
			nextTick()
			p.write("own")
			p.must(os.WriteFile(filepath.Join(p.home, "marker"), nil, 0o600))
			nextTick()
			p.write("later")
			p.wantOutside(c.want...)
		})
	}
}

func TestAnotherRunnerMarksTheEndOfItsWrite(t *testing.T) {
	p := newProject(t)
	write := p.begin(Intent{Record: 1, RemoteHeartbeat: time.Minute})
	p.write("own")
	end := time.Now()
	nextTick()
	p.write("later")
	nextTick()
	p.must(MarkEnd(write.EndMarker(), end))
	p.wantOutside("later")
}

func TestARunningCommandKeepsItsChangesThoughItsLeaseHasRunOut(t *testing.T) {
	p := newProject(t)
	write := p.begin(Intent{Record: 1, RemoteHeartbeat: time.Minute})
	write.span.End = write.span.GetStart()
	nextTick()
	p.write("shared")
	p.edit("shared")
	write.End(p.Context())
	p.wantOutside()
}

func TestAChangeInDoubtMayBeTheRunsOwn(t *testing.T) {
	p := newProject(t)
	write := p.begin(Intent{Record: 1, RemoteHeartbeat: time.Minute})
	p.folded.History(resume.RecordEntry(&journalv1.Record{Id: 1, LastWrite: &journalv1.Write{Position: 2}}))
	p.fallSilent(write)
	p.write("shared")
	write.End(p.Context())
	p.must(p.Close(t.Context()))
	if history := &p.folded.history; !history.MustAsk(resume.Options{ChangedFiles: history.Files.Outside()}) {
		t.Error("a resume would not ask about the change")
	}
}

func TestOneHeldUpWriteDoesNotExcuseAnother(t *testing.T) {
	p := newProject(t)
	p.lastDelay = -time.Hour // so that any delay is too long
	first, second := p.timeBegin(), p.timeBegin()
	if first() || second() {
		t.Error("a write that was held up passed for a prompt one")
	}
}

func TestAWriteWhoseEndTheStoreLostIsStillTheRuns(t *testing.T) {
	p := newProject(t)
	command := p.begin(Intent{Record: 1, RemoteHeartbeat: time.Minute})
	edit := p.begin(Intent{Record: 2, Paths: []string{p.path("edited")}, RemoteHeartbeat: time.Minute})
	p.folded.failed = true
	nextTick()
	p.write("own")
	command.End(t.Context())
	p.write("edited")
	edit.End(t.Context())
	nextTick()
	p.write("later")
	p.must(p.Close(t.Context()))
	p.wantOutside("later")
}
