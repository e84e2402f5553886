package engine

import (
	"context"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/sleep"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

const (
	// earlyFingerprintDelay spares a short run the second fingerprint.
	earlyFingerprintDelay = 200 * time.Millisecond
	fingerprintTimeout    = time.Minute
)

// fingerprintEarly records the project's files for the case that the process is
// killed, which leaves no time to do so at the end. The channel is closed when it is through.
func (a *Attempt) fingerprintEarly() <-chan struct{} {
	through := make(chan struct{})
	go func() {
		defer close(through)
		if !sleep.For(a.ctx, earlyFingerprintDelay) {
			return
		}
		fingerprint, err := gitrepo.Fingerprint(a.ctx, a.setup.Snapshot.GetWorkspace())
		a.mu.Lock()
		defer a.mu.Unlock()
		// After a write, the run's own changes could not be told from other people's.
		if err == nil && !a.tally.wrote {
			a.saveFingerprint(fingerprint)
		}
	}()
	return through
}

// fingerprint records the project's files as the attempt leaves them.
func (a *Attempt) fingerprint() {
	if a.setup.DryRun {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), fingerprintTimeout)
	defer cancel()
	fingerprint, err := gitrepo.Fingerprint(ctx, a.setup.Snapshot.GetWorkspace())
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.tally.warn("A resume will not notice files that change from now on: " + err.Error())
	}
	a.saveFingerprint(fingerprint)
}

func (a *Attempt) saveFingerprint(fingerprint []byte) {
	a.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_Tree{Tree: &journalv1.Tree{Fingerprint: fingerprint}}})
}
