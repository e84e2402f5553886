package store

import (
	"github.com/skein/skein/pkg/plaintext"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// Owner is who created the session through a server; nil for one that was made without.
func (s State) Owner() *accessv1.Person {
	if s.OwnerName == "" {
		return nil
	}
	return &accessv1.Person{Name: s.OwnerName, Role: accessv1.ParseRole(s.OwnerRole)}
}

// SetOwner is for a record that is about to be created.
func (s *State) SetOwner(owner *accessv1.Person) {
	s.OwnerName, s.OwnerRole = owner.GetName(), plaintext.EnumWord(owner.GetRole())
}

// ListKey says in whose list of sessions an owner's are. The server's own token shares
// a list with the command line on its machine, as both are the user that Skein runs as.
func ListKey(owner *accessv1.Person) string {
	if owner == nil || owner.GetName() == accessv1.AdminName {
		return ""
	}
	return plaintext.EnumWord(owner.GetRole()) + ":" + owner.GetName()
}
