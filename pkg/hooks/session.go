package hooks

import (
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// WarningWithoutSession names the hooks that never fire in a run that no session started. It is empty if there are none.
func WarningWithoutSession(all []*configv1.Hook) string {
	var names []string
	for _, h := range all {
		name := fmt.Sprintf("hooks.%s in %s", h.Event, h.Source)
		if slices.Contains([]string{SessionStart, UserPromptSubmit, Stop}, h.Event) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	const shown = 4
	return "ignored " + plaintext.List(names, shown) + ": only a session has such events, and this run has no session"
}
