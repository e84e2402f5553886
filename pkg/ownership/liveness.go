package ownership

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// lockGrace is how long to wait for a dead owner's lock to end. A child shares its parent's file locks between
// fork and exec, so the lock of an owner that is killed as it starts a command outlives it by some milliseconds.
const lockGrace = time.Second

// Elsewhere reports whether the holder is another process, and alive.
func (l *Leases) Elsewhere(ctx context.Context, h Holder) (bool, error) {
	if h.Token == "" || h.Owner == l.owner {
		return false, nil
	}
	for deadline := time.Now().Add(lockGrace); ; {
		locked, err := l.db.Locked(ctx, h.Owner)
		if !locked || err != nil || !l.seemsDead(h.Owner) {
			return locked, err
		}
		if time.Now().After(deadline) {
			l.foreign.Store(h.Owner, true)
			return true, nil
		}
		if err := Backoff(ctx); err != nil {
			return false, err
		}
	}
}

// seemsDead is only a reason to wait. The lock decides, since the id of a process in another container means nothing here.
func (l *Leases) seemsDead(owner string) bool {
	pid, named := processID(owner)
	_, foreign := l.foreign.Load(owner)
	return named && !foreign && !l.db.Postgres() && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

func processID(owner string) (pid int, named bool) {
	digits, _, _ := strings.Cut(owner, "-")
	pid, err := strconv.Atoi(digits)
	return pid, err == nil
}
