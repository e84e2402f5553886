package engine

import (
	"context"
	"sync"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
)

const (
	// earlyFingerprintDelay spares a short run the second fingerprint.
	earlyFingerprintDelay = 200 * time.Millisecond
	fingerprintTimeout    = time.Minute
)

// fingerprints records the project's files, so that a resume can tell whether someone else changed them.
type fingerprints struct {
	*core
	early sync.WaitGroup
}

// startFingerprints records the files soon, as a process that is killed has no time to do so at the end.
func startFingerprints(c *core) *fingerprints {
	f := &fingerprints{core: c}
	f.early.Go(func() {
		select {
		case <-f.life.ctx.Done():
			return
		case <-time.After(earlyFingerprintDelay):
		}
		fingerprint, err := gitrepo.Fingerprint(f.life.ctx, f.workspace())
		f.mu.Lock()
		defer f.mu.Unlock()
		// After a write, the run's own changes could not be told from other people's.
		if err == nil && !f.tally.wrote {
			f.save(fingerprint)
		}
	})
	return f
}

// finish records the files as the attempt leaves them.
func (f *fingerprints) finish() {
	f.early.Wait()
	if f.setup.DryRun {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), fingerprintTimeout)
	defer cancel()
	fingerprint, err := gitrepo.Fingerprint(ctx, f.workspace())
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.tally.warn("A resume will not notice files that change from now on: " + err.Error())
	}
	f.save(fingerprint)
}

func (f *fingerprints) save(fingerprint []byte) {
	f.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_Tree{Tree: &journalv1.Tree{Fingerprint: fingerprint}}})
}
