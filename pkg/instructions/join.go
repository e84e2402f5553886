package instructions

import "strings"

// Each text stands between these lines, so that a model can tell where a file ends.
const (
	opening = "<instructions file=\""
	middle  = "\">\n"
	closing = "\n</instructions>"
)

// Join makes one text of several files, each under its name.
func Join(list []File) string {
	sections := make([]string, len(list))
	for i, f := range list {
		sections[i] = opening + f.Label + middle + f.Text + closing
	}
	return strings.Join(sections, "\n\n")
}

// IsIn reports whether a text that Join made has the file's text, under any name.
func (f File) IsIn(joined string) bool { return strings.Contains(joined, middle+f.Text+closing) }

// Labels gives the names of the files in a text that Join made.
func Labels(joined string) (labels []string) {
	for line := range strings.Lines(joined) {
		if rest, ok := strings.CutPrefix(line, opening); ok {
			labels = append(labels, strings.TrimSuffix(rest, middle))
		}
	}
	return labels
}
