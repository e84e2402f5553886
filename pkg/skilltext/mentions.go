package skilltext

import (
	"regexp"
	"strings"
	"sync"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// mention is Qwen Code's @{path} or, at the start of a word, @"path" or @path, in which a backslash keeps a space.
var mention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`@\{([^{}\n]+)\}|(?:^|[\s(])@(?:"([^"\n]+)"|((?:\\ |\S)+))`)
})

// Mentions gives the paths that a skill's text and its arguments name after an @, and that exist.
// Most such words are no path, but a package's scope or a person. What inline commands print is not searched.
func Mentions(skill *configv1.Skill, args string, exists func(path string) bool) (paths []string) {
	text := Expand(skill, args, func(string) string { return "" })
	for _, match := range mention().FindAllStringSubmatch(text, -1) {
		written := strings.TrimSpace(match[1]+match[2]) + strings.ReplaceAll(match[3], `\ `, " ")
		// The word may end a sentence, or point into the file, as @a.go#L10 does.
		bare, _, _ := strings.Cut(strings.TrimRight(written, ".,;:!?)*"), "#")
		if exists(written) {
			paths = append(paths, written)
		} else if bare != "" && exists(bare) {
			paths = append(paths, bare)
		}
	}
	return paths
}
