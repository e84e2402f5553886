// Package fault marks errors with what the caller did wrong. An unmarked error
// is a file that is not as it should be.
package fault

import (
	"errors"
	"fmt"
)

// The kinds, for errors.Is.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("exists")
	ErrRefused  = errors.New("refused")
)

type marked struct {
	error
	kind error
}

func (m marked) Is(target error) bool { return target == m.kind }

// New returns an error of a kind, which its text does not mention.
func New(kind error, format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), kind}
}
