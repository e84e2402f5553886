// Package triggers is the life of a trigger, and of each of its firings.
//
// The Scheduler and the Inbox store firings, each under an id that is the same for a repeat. The Dispatcher starts
// their runs, with that id as the idempotency key. So every replica can do all of it, and die at any point.
package triggers

import (
	"errors"
	"fmt"

	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

const (
	waiting  = triggersv1.FiringState_FIRING_STATE_WAITING
	starting = triggersv1.FiringState_FIRING_STATE_STARTING
	started  = triggersv1.FiringState_FIRING_STATE_STARTED
	skipped  = triggersv1.FiringState_FIRING_STATE_SKIPPED
	failed   = triggersv1.FiringState_FIRING_STATE_FAILED
)

// The kinds of error whose text is meant for the caller.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("exists")
	ErrRefused  = errors.New("refused")
	ErrTooMany  = errors.New("too many")
)

type callersError struct {
	kind    error
	message string
}

func (e callersError) Error() string { return e.message }

func (e callersError) Unwrap() error { return e.kind }

func errorf(kind error, format string, args ...any) error {
	return callersError{kind, fmt.Sprintf(format, args...)}
}
