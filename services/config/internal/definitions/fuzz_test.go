package definitions

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// An agent type or a command means the same with a byte order mark and CRLF, and one that is left out is reported.
func FuzzDefinitionFile(f *testing.F) {
	f.Add("---\nname: a\ndescription: b: c\ntools: Read, Bash(git *)\nmaxTurns: 3\n---\nDo {{args}}.\n!{ls}\n")
	f.Add("---\nname: [\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\r\uFEFF") || !utf8.ValidString(text) {
			return
		}
		folder := Folder{Path: t.TempDir(), Dialect: configv1.Dialect_DIALECT_QWEN_CODE}
		load := func(text string) (loaded []proto.Message) {
			if err := os.WriteFile(filepath.Join(folder.Path, "a.md"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			set := NewSet()
			set.AddAgents(folder)
			set.AddCommands(folder)
			for _, agent := range set.AgentTypes() {
				loaded = append(loaded, agent)
			}
			for _, command := range set.Skills {
				loaded = append(loaded, command)
			}
			if len(loaded)+len(set.Skipped) != 2 {
				t.Fatalf("loaded %v and skipped %v, want the file once as each kind", loaded, set.Skipped)
			}
			return loaded
		}
		want, got := load(text), load("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))
		if !slices.EqualFunc(got, want, proto.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
