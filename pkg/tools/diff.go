package tools

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/skein/skein/pkg/plaintext"
)

// maxDiffBytes is the longest diff that is shown. Nobody reads more, and every watcher would be sent it.
const maxDiffBytes = 1 << 20

// FileDiff is what an edit or a write does to a file. As JSON, it is the DetailJSON of their results.
type FileDiff struct {
	// Summary is one sentence, such as "Changes a.go (+3 -3)."
	Summary string `json:"summary"`
	// Hunks is a unified diff without its two lines of file names. It is empty if it would be over maxDiffBytes.
	Hunks   string `json:"diff,omitempty"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}

// Diff is for a change that another program is about to make. With no text before, the file is new.
func Diff(name, before, after string) FileDiff {
	return diffFile("Changes", name, before, after, before != "")
}

// diffFile compares a file's text before and after. verb starts the summary if the file exists, and stays without being emptied.
func diffFile(verb, name, before, after string, existed bool) FileDiff {
	var d FileDiff
	// Line endings are left out, as every line of a CRLF file would show a control character.
	unified := string(diff.Diff("a", []byte(withLF(before)), "b", []byte(withLF(after))))
	if at := strings.Index(unified, "@@"); at >= 0 {
		d.Hunks = plaintext.Storable(unified[at:])
	}
	for line := range strings.Lines(d.Hunks) {
		switch line[0] {
		case '+':
			d.Added++
		case '-':
			d.Removed++
		}
	}
	switch {
	case !existed && after == "":
		d.Summary = fmt.Sprintf("Creates %s, with nothing in it.", name)
	case !existed:
		d.Summary = fmt.Sprintf("Creates %s (+%d).", name, d.Added)
	case before == after:
		d.Summary = fmt.Sprintf("Leaves %s as it is.", name)
	case d.Hunks == "":
		d.Summary = fmt.Sprintf("Changes only the line endings of %s.", name)
	case after == "":
		d.Summary = fmt.Sprintf("Empties %s (-%d).", name, d.Removed)
	default:
		d.Summary = fmt.Sprintf("%s %s (+%d -%d).", verb, name, d.Added, d.Removed)
	}
	if len(d.Hunks) > maxDiffBytes {
		d.Hunks = ""
	}
	return d
}

func (d FileDiff) tooLong() bool { return d.Hunks == "" && d.Added+d.Removed > 0 }

// String is the diff as an approval shows it.
func (d FileDiff) String() string { return strings.TrimSuffix(d.Summary+"\n"+d.Hunks, "\n") }

// sameChange reports whether two diffs add and remove the same lines. An edit elsewhere in the file changes only how they line up.
func (d FileDiff) sameChange(other FileDiff) bool { return maps.Equal(d.netLines(), other.netLines()) }

// netLines counts how many more copies of each line the file has afterwards.
func (d FileDiff) netLines() map[string]int {
	net := map[string]int{}
	for line := range strings.Lines(d.Hunks) {
		switch line[0] {
		case '+':
			net[line[1:]]++
		case '-':
			net[line[1:]]--
		}
	}
	maps.DeleteFunc(net, func(_ string, count int) bool { return count == 0 })
	return net
}

func (d FileDiff) json() string {
	encoded, _ := json.Marshal(d) // strings and integers
	return string(encoded)
}
