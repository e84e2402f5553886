package sandbox

import (
	"fmt"
	"time"

	"github.com/skein/skein/pkg/rules"
)

// exposureInterval is how long a running command can have a new secret within reach, where its reads are not supervised.
const exposureInterval = 200 * time.Millisecond

// exposedFile gives a hidden file that has appeared since the view was made, or "".
func (g *guard) exposedFile() string {
	for _, tree := range g.trees {
		if tree.index == nil {
			continue
		}
		listing, _ := tree.index.List() // a tree that is gone shows nothing
		for _, entry := range listing.Restricted {
			// The listing also hides sockets, which the command may have made.
			if entry.Access == rules.Hidden && tree.rules.Access(entry.Path) == rules.Hidden && g.view.showsHost(entry.Path) {
				return entry.Path
			}
		}
	}
	return ""
}

// awaitExposure returns once the command has ended, or with an error as soon as it must be stopped.
func (g *guard) awaitExposure(ended <-chan struct{}) error {
	for wait, last := exposureInterval, false; !last; {
		select {
		case <-ended:
			last = true
		case <-time.After(wait):
		}
		began := time.Now()
		if path := g.exposedFile(); path != "" {
			return fmt.Errorf("%s was made while the command ran, and the sandbox hides a file only from its start; "+
				"so the command was stopped and its output dropped. Run it again", g.shown([]string{path})[0])
		}
		// A large tree that cannot be watched takes a while to look through.
		wait = max(exposureInterval, 20*time.Since(began))
	}
	return nil
}
