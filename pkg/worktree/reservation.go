package worktree

import (
	"fmt"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

// reservation keeps agents, and other applies and discards, out of some worktrees.
type reservation []disk.Unlock

// take reports whether the change is now reserved. If it is in use, its state says so.
func (held *reservation) take(ch *change) bool {
	if ch.state == Working {
		return false
	}
	unlock, free := ch.reserve()
	*held = append(*held, unlock)
	label := ch.Label
	ch.reload()
	ch.Label = label
	if !free {
		ch.state = Working
	}
	return free && ch.open()
}

func (held *reservation) release() {
	for _, unlock := range *held {
		unlock()
	}
}

func errInUse(ch *change) error {
	return fmt.Errorf("the worktree of %s is in use; wait for its agent, or stop it", plaintext.Quote(ch.label()))
}
