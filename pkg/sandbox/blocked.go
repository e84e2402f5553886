package sandbox

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
)

// namedInReport is how many paths of each kind a report names.
const namedInReport = 3

// complaints match the ways in which programs report an error. They never decide alone, since a
// command may just as well be printing a file that holds these words.
type complaints struct{ readOnly, network, refused, gitObject, path *regexp.Regexp }

var complaint = sync.OnceValue(func() complaints {
	return complaints{
		readOnly: regexp.MustCompile(`(?i)read-only file ?system|readonly database|EROFS`),
		network: regexp.MustCompile(`(?i)unreachable|resolve|resolution|getaddrinfo|lookup|unknown ?host|fetch failed|dns error|` +
			`EAI_AGAIN|ENOTFOUND|ENETUNREACH|(failed to|couldn't|could not) (connect|establish)`),
		refused: regexp.MustCompile(`(?i)refused|(failed to|couldn't|could not) connect|fetch failed`),
		gitObject: regexp.MustCompile(`(?m)^(fatal|error): .*(bad object|unable to (read|open loose)|` +
			`could not get object|bad file|missing blob)`),
		path: regexp.MustCompile(`[\pL\pN_./@+~-]+`),
	}
})

func (g *guard) blocked(output string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, cause, said := strings.Cut(output, "bwrap: "); said && g.setUpFailed.Load() {
		return "its start (" + plaintext.OneLine(plaintext.Valid(cause)) + ")"
	}
	var parts []string
	add := func(verb string, items []string) {
		if len(items) > 0 {
			parts = append(parts, verb+" "+plaintext.List(items, namedInReport))
		}
	}
	if add("writing", g.shown(g.blockedWrites(output))); g.unknownWrite {
		parts = append(parts, "a write")
	}
	add("reading", g.shown(g.blockedReads(output)))
	add("running", g.shown(g.programs))
	add("the connection to", g.shown(g.sockets))
	add("a request, as", g.requests)
	if g.leftLoopback && complaint().network.MatchString(output) {
		parts = append(parts, "the network")
	}
	if len(g.loopbackPorts) > 0 && complaint().refused.MatchString(output) {
		for _, port := range hostListensOn(g.loopbackPorts) {
			parts = append(parts, fmt.Sprintf("the connection to port %d of this machine", port))
		}
	}
	if (g.historyFiltered || g.objectRefused.Load()) && complaint().gitObject.MatchString(output) {
		parts = append(parts, "reading git's objects, which may hold hidden files")
	}
	if len(parts) == 0 {
		return plaintext.Valid(unreportedBlock(output))
	}
	return plaintext.Valid(strings.Join(parts, ", and "))
}

func (g *guard) blockedWrites(output string) []string {
	if len(g.writes) > 0 || len(g.incidentalWrites) == 0 {
		return g.writes
	}
	if complaint().readOnly.MatchString(output) {
		return g.incidentalWrites
	}
	return nil
}

// blockedReads finds the files that the output says could not be opened, and that the sandbox hides.
func (g *guard) blockedReads(output string) (paths []string) {
	// This runs after every command, and on a long output a regular expression would take milliseconds.
	phrases := []string{"permission denied", "not permitted", "no such file", "eacces", "enoent", "cannot find module"}
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		// A search has said which files it left out, and has done the rest of its job.
		isSearch := strings.HasPrefix(line, "grep: ") || strings.HasPrefix(line, "rg: ")
		if isSearch || !slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) }) {
			continue
		}
		for _, word := range complaint().path.FindAllString(line, -1) {
			path := fspath.Real(fspath.Abs(g.dir, word))
			if g.hides(path) {
				paths = note(paths, path)
			}
		}
	}
	return paths
}

func (g *guard) hides(path string) bool {
	switch _, m := g.view.at(path); {
	case m.kind != empty:
		return m.kind == unreadable || isFile(path) && !g.MayRead(path)
	case fspath.Inside(g.profile.Root, path):
		return g.rules.Access(path) == rules.Hidden
	}
	leadsToAMount := slices.ContainsFunc(g.view.paths(), func(other string) bool { return other != path && fspath.Inside(path, other) })
	return !leadsToAMount && fspath.Exists(path)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// shown gives paths as the model knows them, in an order that does not depend on timing.
func (g *guard) shown(paths []string) (names []string) {
	for _, path := range paths {
		if relative, ok := fspath.Within(g.profile.Root, path); ok {
			path = relative
		}
		names = append(names, path)
	}
	slices.Sort(names)
	return names
}
