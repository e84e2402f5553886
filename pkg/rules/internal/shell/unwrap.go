package shell

import (
	"regexp"
	"strings"
	"sync"
)

// harmlessWrapper matches the start of a command that runs the rest of its words unchanged, such as `timeout 120 `.
// It takes plain words only, so that no expansion can make the rest something else.
var harmlessWrapper = sync.OnceValue(func() *regexp.Regexp {
	const duration = `[\d.]+[smhd]?`
	return regexp.MustCompile(`^(?:` + strings.Join([]string{
		`g?timeout(?: -k ?` + duration + `| --kill-after=` + duration +
			`| -s ?\w+| --signal=\w+| --preserve-status| --foreground| -v)* ` + duration,
		`nice(?: -n ?-?\d+| -\d+)?`,
		`(?:/usr/bin/)?time(?: -[pv])?`,
		`stdbuf(?: -[ioe] ?[L\d]+)+`,
		`nohup`,
		`env((?: [A-Za-z_]\w*=[\w./:,+-]*)+)`,
	}, "|") + `) `)
})

// Unwrapped gives Source without the wrappers that only limit or time the command, or set ordinary variables for it.
func (s *Step) Unwrapped() string {
	source := s.Source
	for {
		match := harmlessWrapper().FindStringSubmatch(source)
		if match == nil || strings.HasPrefix(source[len(match[0]):], "-") {
			return source
		}
		for assignment := range strings.FieldsSeq(match[1]) {
			if name, _, _ := strings.Cut(assignment, "="); steersPrograms(name) {
				return source
			}
		}
		source = source[len(match[0]):]
	}
}
