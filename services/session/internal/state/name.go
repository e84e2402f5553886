package state

import (
	"unicode/utf8"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/services/session/internal/fault"
)

const (
	maxNameRunes        = 256
	maxDefaultNameRunes = 80
)

// Rename gives the session a name of the person's choice, and returns it as it is stored: on one line.
func (s *Session) Rename(name string) (string, error) {
	name = plaintext.Storable(plaintext.OneLine(name))
	if name == "" || utf8.RuneCountInString(name) > maxNameRunes {
		return "", fault.Invalid("a session's name must have 1 to %d characters", maxNameRunes)
	}
	s.Update(func(c *Change) {
		c.Name = name
		c.Emit(sessionevent.Renamed{Name: name})
	})
	return name, nil
}

// NameAfter names a session that has no name yet after the start of a text.
func (c *Change) NameAfter(text string) {
	if c.Name == "" {
		start := plaintext.ClipRunes(text, 10*maxDefaultNameRunes) // the text may be megabytes long
		c.Name = plaintext.ClipRunes(plaintext.OneLine(start), maxDefaultNameRunes)
	}
}
