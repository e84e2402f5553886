package accessv1

import "strings"

const (
	// AdminName is whom the server's own token stands for.
	AdminName = "admin"
	// TokenPrefix starts the secret of a person's token, so that scanners for leaked secrets can know one.
	TokenPrefix = "skein_"
)

// IsLimited reports whether the person is less than an admin. Nil is not: it stands for
// a call that passed no gateway, which comes from the user that Skein runs as.
func (p *Person) IsLimited() bool { return p != nil && p.GetRole() != Role_ROLE_ADMIN }

// MayControl reports whether the person may act on what owner owns.
func (p *Person) MayControl(owner *Person) bool {
	// An admin's run or session is not confined, so the same person's token for a member may not steer it.
	return !p.IsLimited() || owner.IsLimited() && owner.GetName() == p.GetName()
}

// FoldName spells a person's name as it is stored and compared.
func FoldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// IsReservedName reports whether the audit record uses a name for someone who is no person.
func IsReservedName(name string) bool {
	return name == AdminName || name == "skein" || strings.Contains(name, ":")
}

// ParseRole reads viewer, member or admin. Any other word is ROLE_UNSPECIFIED.
func ParseRole(word string) Role { return Role(Role_value["ROLE_"+strings.ToUpper(word)]) }
