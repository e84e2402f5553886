package gitrepo

import "strings"

// IsRefName reports whether git would take a name as one ref or commit, and not as an option, a refspec or a range.
func IsRefName(name string) bool {
	isForbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	hasOperator := strings.Contains(name, "..") || strings.Contains(name, "@{")
	return name != "" && name[0] != '-' && name[0] != '+' && !hasOperator && !strings.ContainsFunc(name, isForbidden)
}
