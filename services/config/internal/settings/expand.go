package settings

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:(\w+)|\{(\w+)(:-[^}]*)?\})`) })

// expand replaces $VAR, ${VAR} and ${VAR:-default} in every string. An unknown name stays as it is.
func expand(written any, lookup func(name string) string) any {
	switch written := written.(type) {
	case string:
		if !strings.Contains(written, "$") {
			return written
		}
		return reference().ReplaceAllStringFunc(written, func(match string) string {
			parts := reference().FindStringSubmatch(match)
			if name := parts[1] + parts[2]; !slices.Contains(serverSecrets, name) && lookup(name) != "" {
				return lookup(name)
			}
			if fallback, ok := strings.CutPrefix(parts[3], ":-"); ok {
				return fallback
			}
			return match
		})
	case []any:
		expanded := make([]any, len(written))
		for i, item := range written {
			expanded[i] = expand(item, lookup)
		}
		return expanded
	case map[string]any:
		expanded := make(map[string]any, len(written))
		for name, member := range written {
			expanded[name] = expand(member, lookup)
		}
		return expanded
	}
	return written
}

// expandFrom keeps secrets out of rules, which are quoted to models and in logs. An untrusted file gets no variable but HOME.
func (s *Site) expandFrom(k *key, scope configv1.Scope, written any) any {
	return expand(written, func(name string) string {
		if scope == ScopeWorkspace && !s.Trusted && name != "HOME" || k.rules && secretName(name) && !filepath.IsAbs(s.own(name)) {
			return ""
		}
		return s.own(name)
	})
}

// Expand replaces references to the user's variables, and to the given ones, in a string.
func (s *Site) Expand(text string, extra map[string]string) string {
	return expand(text, func(name string) string { return cmp.Or(extra[name], s.own(name)) }).(string)
}
