package tokens

import (
	"testing"
	"time"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
)

// A name that gets a token is nobody else's, survives the file, and revokes the token however it was typed.
func FuzzNames(f *testing.F) {
	for _, name := range []string{" Ada@example.com", "İ", "ADMIN", "cli:ci", "tok_1", "a\n", "\xff"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		dir := t.TempDir()
		token, _, err := (&Store{StateDir: dir}).Create(name, accessv1.Role_ROLE_MEMBER, time.Time{}, "")
		if err != nil {
			return
		}
		reopened := &Store{StateDir: dir}
		person, err := reopened.Find(func(stored Token) bool { return stored.Digest == token.Digest })
		if err != nil || person.GetName() != token.Name || accessv1.IsReservedName(token.Name) {
			t.Fatalf("the token of %q stands for %v, %v", token.Name, person, err)
		}
		if revoked, err := reopened.Revoke(name); err != nil || len(revoked) != 1 {
			t.Fatalf("revoked %v, %v", revoked, err)
		}
	})
}
