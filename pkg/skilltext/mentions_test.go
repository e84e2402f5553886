package skilltext_test

import (
	"slices"
	"testing"

	"github.com/skein/skein/pkg/skilltext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestMentions(t *testing.T) {
	exists := func(path string) bool {
		return slices.Contains([]string{"a.go", "src", "my notes.md", "arg.txt"}, path)
	}
	for body, want := range map[string][]string{
		"See @a.go, and (@src).":                       {"a.go", "src"},
		`@"my notes.md" @my\ notes.md x@{my notes.md}`: {"my notes.md", "my notes.md", "my notes.md"},
		"@a.go#L10-20\r\n":                             {"a.go"},
		"Review @$0":                                   {"arg.txt"},
		"me@a.go `@a.go` @types/node !`echo @a.go`":    nil,
	} {
		if got := skilltext.Mentions(&configv1.Skill{Body: body}, "arg.txt", exists); !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", body, got, want)
		}
	}
}
