// Package tokens keeps the tokens of a server's people, as digests.
package tokens

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// Token is a record of tokens.json.
type Token struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role string `json:"role"`
	// Digest is the secret's SHA-256. A secret has 128 random bits, so a slow hash would add nothing.
	Digest    string    `json:"digest"`
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires,omitzero"`
	CreatedBy string    `json:"createdBy,omitempty"`
}

func (t Token) isLive() bool { return t.Expires.IsZero() || time.Now().Before(t.Expires) }

type document struct {
	Tokens []Token `json:"tokens"`
}

// Store is tokens.json, which other processes edit too. It is safe for concurrent use.
type Store struct {
	StateDir string

	// The file is parsed again only when it has been replaced, since every request asks.
	mu     sync.Mutex
	file   os.FileInfo
	tokens []Token
}

func (s *Store) path() string { return filepath.Join(s.StateDir, "tokens.json") }

// List gives the tokens as the file has them now, the oldest first. The caller must not change them.
func (s *Store) List() ([]Token, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := os.Stat(s.path())
	if files.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	unchanged := s.file != nil && os.SameFile(file, s.file) && file.ModTime().Equal(s.file.ModTime()) && file.Size() == s.file.Size()
	if !unchanged {
		var stored document
		if err := jsonc.LoadInto(s.path(), &stored); err != nil {
			return nil, err
		}
		s.file, s.tokens = file, stored.Tokens
	}
	return s.tokens, nil
}

// A name has no colon, so it cannot pass for an actor without a token, such as cli:ci.
const namePattern = `^[\pL\pN][\pL\pN._@+-]{0,99}$`

// Create stores a new token, and returns it with its secret.
func (s *Store) Create(name string, role accessv1.Role, expires time.Time, createdBy string) (Token, string, error) {
	name = accessv1.FoldName(name)
	switch {
	case !regexp.MustCompile(namePattern).MatchString(name):
		return Token{}, "", fault.New(fault.ErrInvalid, "%q is not a name: use up to 100 letters, digits and . _ @ + -", name)
	case accessv1.IsReservedName(name), strings.HasPrefix(name, idPrefix):
		return Token{}, "", fault.New(fault.ErrInvalid, "the name %s is Skein's own; choose another", name)
	case plaintext.EnumWord(role) == "":
		return Token{}, "", fault.New(fault.ErrInvalid, "a token needs a role: viewer, member or admin")
	case !expires.IsZero() && expires.Before(time.Now()):
		return Token{}, "", fault.New(fault.ErrInvalid, "the token would have expired already")
	}
	secret := accessv1.TokenPrefix + rand.Text()
	digest := files.Digest([]byte(secret))
	token := Token{
		ID: idPrefix + digest[:12], Name: name, Role: plaintext.EnumWord(role), Digest: digest,
		Created: time.Now().UTC(), Expires: expires.UTC(), CreatedBy: createdBy,
	}
	return token, secret, s.edit(func(all []Token) ([]Token, error) { return append(all, token), nil })
}

const idPrefix = "tok_"

// Revoke removes the token with this id, or all tokens of the person with this name.
func (s *Store) Revoke(idOrName string) (revoked []Token, err error) {
	wanted := accessv1.FoldName(idOrName)
	err = s.edit(func(all []Token) (kept []Token, _ error) {
		for _, token := range all {
			if token.ID == wanted || token.Name == wanted {
				revoked = append(revoked, token)
			} else {
				kept = append(kept, token)
			}
		}
		if len(revoked) == 0 {
			return nil, fault.New(fault.ErrNotFound, "no token has the id or the name %q", idOrName)
		}
		return kept, nil
	})
	return revoked, err
}

// Find gives the person of the live tokens that match, with the highest of their roles; nil if there is none.
func (s *Store) Find(matches func(Token) bool) (person *accessv1.Person, _ error) {
	all, err := s.List()
	for _, token := range all {
		if role := accessv1.ParseRole(token.Role); matches(token) && token.isLive() && role > person.GetRole() {
			person = &accessv1.Person{Name: token.Name, Role: role}
		}
	}
	return person, err
}

func (s *Store) edit(change func([]Token) ([]Token, error)) error {
	return files.Locked(s.StateDir, func() error {
		all, err := s.List()
		if err != nil {
			return err
		}
		if all, err = change(slices.Clone(all)); err != nil {
			return err
		}
		return jsonc.Save(s.path(), document{all})
	})
}
