package sandbox

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
)

// seatbeltBase lets programs find out about the machine, and nothing else. The default covers neither links, clones nor process-info.
const seatbeltBase = `(version 1)
(deny default)
(deny file-clone process-info*)
(deny file-write* file-link ` + stopOffender + `)
(allow process-fork sysctl-read ipc-posix-sem pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow file-read-data (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read-data file-write-data (literal "/dev/null") (subpath "/dev/fd"))
`

// seatbeltFcntls denies F_MAKECOMPRESSED and F_TRANSFEREXTENTS, which change a file that is open only for reading.
const seatbeltFcntls = "(deny system-fcntl (fcntl-command 80 110))\n"

// Of two rules that match, the later decides, but only if both name the operation alike: one on
// file-read-data beats any on file-read*. So all rules use these lists, and only denials name anything narrower.
const (
	readOperations  = "file-read-data file-read-xattr file-clone process-exec"
	writeOperations = "file-write* file-link"
	// nameOperations make, remove and rename.
	nameOperations = "file-write-create file-write-unlink"
)

// seatbelt writes a command's profile.
type seatbelt struct {
	*guard
	text strings.Builder
	// editables are the folders in which the rules decide what may change, and privates the command's own.
	editables, privates []string
}

// seatbeltProfile says in Seatbelt's language what the mounts and the supervisor enforce on Linux. Seatbelt judges
// each operation by its path, so the rules' patterns also hold for a file that is made while the command runs.
// proxyPort is 0 without a proxy. macOS cannot give a command a loopback of its own, so it gets none.
func seatbeltProfile(g *guard, proxyPort int) (string, error) {
	s := &seatbelt{guard: g}
	if g.profile.Open {
		s.text.WriteString("(version 1)\n(allow default)\n")
	} else {
		s.text.WriteString(seatbeltBase)
	}
	s.addView()
	if err := s.addHiddenFiles(); err != nil {
		return "", err
	}
	if err := s.addProtectedFiles(); err != nil {
		return "", err
	}
	if !g.profile.Open {
		s.addIncidentalWrites()
		s.addNewObjects()
		// A clone of a folder would hold its hidden files under other paths.
		s.rule("deny", "file-clone", isFolder)
		s.text.WriteString(seatbeltFcntls)
	}
	if proxyPort != 0 {
		fmt.Fprintf(&s.text, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", proxyPort)
	}
	return s.text.String(), nil
}

// rule writes nothing for the filter that matches nothing, since a rule with no filter matches all.
func (s *seatbelt) rule(action, operations string, matches filter) {
	if matches != "" {
		fmt.Fprintf(&s.text, "(%s %s %s)\n", action, operations, matches)
	}
}

// denyWrite has Skein hear of each denial, except in an open profile, whose program reports its own.
func (s *seatbelt) denyWrite(operations string, matches filter) {
	if !s.profile.Open {
		operations += " " + stopOffender
	}
	s.rule("deny", operations, matches)
}

func (s *seatbelt) addView() {
	var pinned []string
	for _, path := range s.view.paths() {
		switch m := s.view[path]; m.kind {
		case empty, unreadable:
			s.rule("deny", readOperations, within(path))
			s.denyWrite(writeOperations, within(path))
		case readOnly, overlay:
			s.rule("allow", readOperations, within(path))
			s.denyWrite(writeOperations, within(path))
		case editable:
			s.rule("allow", readOperations+" "+writeOperations, within(path))
			s.editables = append(s.editables, path)
		case private:
			s.privates = append(s.privates, m.source)
		}
		// Rules go by path, so a mount and the folders above it must keep their names.
		for dir := path; dir != "/"; dir = filepath.Dir(dir) {
			if _, m := s.view.at(dir); m.kind == editable {
				pinned = append(pinned, dir)
			}
		}
	}
	// These lie in Skein's own folder, which is hidden.
	s.rule("allow", readOperations+" "+writeOperations, within(s.privates...))
	slices.Sort(pinned)
	s.denyWrite("file-write-unlink", exactly(append(slices.Compact(pinned), s.privates...)...))
}

// addHiddenFiles has the innermost tree decide, as MayRead does. All trees with the same rules share one denial.
func (s *seatbelt) addHiddenFiles() error {
	scopes := map[string][]filter{}
	var judges []rules.FileRules
	for _, tree := range s.trees {
		apart := slices.Clone(s.privates)
		for _, inner := range s.trees {
			if inner.root != tree.root && !inner.isHidden && fspath.Inside(tree.root, inner.root) {
				apart = append(apart, inner.root)
			}
		}
		scope := without(within(tree.root), within(apart...))
		if tree.isHidden {
			s.hide(scope)
			continue
		}
		if scopes[tree.rules.Root] == nil {
			judges = append(judges, tree.rules)
		}
		scopes[tree.rules.Root] = append(scopes[tree.rules.Root], scope)
	}
	for _, judge := range judges {
		expressions, err := judge.Expressions("")
		if err != nil {
			return err
		}
		s.hide(allOf(anyOf(scopes[judge.Root]...), inSets(expressions.Hidden)))
	}
	return nil
}

// hide leaves folders to be listed, as one may share its name with a secret: a Python environment is often called .env.
func (s *seatbelt) hide(files filter) {
	s.rule("deny", readOperations, without(files, isFolder))
	s.denyWrite(writeOperations, files)
}

func (s *seatbelt) addProtectedFiles() error {
	if len(s.editables) == 0 {
		return nil
	}
	expressions, err := s.rules.Expressions("")
	if err != nil {
		return err
	}
	s.protect(without(within(s.editables...), within(s.privates...)), expressions)
	if s.profile.Open {
		return nil
	}
	// Seatbelt does not look into a folder that is moved, so what is known by name at any depth must be wherever it can go.
	for _, outpost := range slices.Concat(s.editables, s.privates) {
		if fspath.Inside(s.profile.Root, outpost) && !slices.Contains(s.privates, outpost) {
			continue
		}
		if expressions, err = s.rules.Expressions(outpost); err != nil {
			return err
		}
		s.hide(allOf(within(outpost), inSets(expressions.Hidden)))
		s.protect(within(outpost), expressions)
	}
	return nil
}

func (s *seatbelt) protect(scope filter, expressions rules.Expressions) {
	s.denyWrite(writeOperations, allOf(scope, inSets(slices.Concat(expressions.Hidden, expressions.ReadOnly))))
	s.denyWrite(nameOperations, allOf(scope, anyOf(isFolder, isLink), matching(expressions.Pinned...)))
}

// addIncidentalWrites denies once more, and this time in silence, what isIncidental describes on Linux. The system's
// libraries also keep notes in the user's Library and temporary folders, and the caches cannot be written here.
func (s *seatbelt) addIncidentalWrites() {
	places := []string{"/dev", "/private/var/folders", s.home + "/Library"}
	for _, path := range s.view.paths() {
		if s.view[path].kind == overlay {
			places = append(places, path)
		}
	}
	dotName := "^" + regexp.QuoteMeta(s.home) + `/\.[^/]+`
	dotFolders := anyOf(matching(dotName+"/"), allOf(isFolder, matching(dotName+"$")))
	elsewhere := without(anyOf(within(places...), dotFolders), within(append(s.guardedFolders(), s.profile.Root)...))
	var toolFolders []string
	for _, folder := range incidentalFolders {
		toolFolders = append(toolFolders, regexp.QuoteMeta(strings.TrimSuffix(folder, "/"))+"(/|$)")
	}
	s.rule("deny", writeOperations, without(anyOf(elsewhere, matching(toolFolders...)), within(slices.Concat(s.editables, s.privates)...)))
	s.rule("deny", writeOperations, without(matching(`/\.git/(.*/)?(index\.lock|sharedindex\.[^/]*)$`), within(s.privates...)))
	// No write has this operation on a folder, but access(2) does. The system's bash asks it of /var/tmp for each here-document.
	s.rule("deny", "file-write-data", without(isFolder, within(slices.Concat(s.editables, s.privates)...)))
}
