package config_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestAStartHookSetsVariablesForTheSessionsCommands(t *testing.T) {
	for _, mode := range []string{"default", "yolo"} {
		t.Run(mode, func(t *testing.T) {
			s := trustedWith(t, `"permissions": {"allow": ["Bash(printenv *)"]}, `+
				hooks(map[string]string{"SessionStart": `echo 'export STAGE="blue green"' >> "$CLAUDE_ENV_FILE"`}))
			s.Model.On("which", command("printenv STAGE")...)
			s.Run("chat", "-p", "which", "--approval-mode", mode).Want(0, "blue green")
		})
	}
}

func TestACommandAttachesTheFilesThatMayBeRead(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(`{"permissions": {"deny": ["Read(./keys/**)"]}}`)
	for name, text := range map[string]string{
		"a.txt": "apple", "src/b.txt": "banana", "keys/k": "marker", ".env": "marker", s.Home + "/notes.md": "marker",
		".claude/commands/look.md": "Look at @a.txt, @src, @keys/k, @.env, @~/notes.md and @types/node. $ARGUMENTS",
	} {
		s.Write(name, text)
	}
	s.Run("chat", "-p", "/look @src/b.txt @a.txt").
		Want(0, "@keys/k in /look is not attached: the deny rule", `@\.env in /look is not`, `@~/notes.md in /look is not`)
	sent := string(s.Model.Wait("Look at", 1).Body)
	for words, want := range map[string]int{"apple": 1, "banana": 1, "src is a folder": 1, "marker": 0} {
		if got := strings.Count(sent, words); got != want {
			t.Errorf("%q was sent %d times, want %d", words, got, want)
		}
	}
}
