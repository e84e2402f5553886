package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/pathexpr"
)

// MaxExpressionBytes keeps an expression, with its quoting, within the longest string that Seatbelt reads.
const MaxExpressionBytes = 900

// Expressions says what FileRules.Access does in regular expressions on real paths, for a sandbox that
// cannot ask Skein about each file. They are never more lenient than Access, and in rare cases stricter.
type Expressions struct {
	Hidden, ReadOnly []PathSet
	// Pinned matches the folders that must not be made, moved or removed, since what is in them is known by their names.
	Pinned []string
}

// PathSet holds the paths that match an expression and none of its exceptions.
type PathSet struct {
	Match  string
	Except []string
}

// translation puts the Expressions of one judge together. It mirrors fileAccess, and a property test holds the two together.
type translation struct {
	*judge
	Expressions
	// outpost is set for a folder to which the project's folders can be moved, such as a command's temporary one.
	// It gets the rules that hold at any depth, so that no move can lift them.
	outpost string
	err     error
}

// expressions is for the project and the rest of the machine if outpost is "".
func (j *judge) expressions(outpost string) (Expressions, error) {
	t := &translation{judge: j, outpost: outpost}
	t.addRules(&t.Hidden, slices.Concat(j.deny, j.ask), ToolRead, reading)
	t.addRules(&t.ReadOnly, slices.Concat(j.deny, j.ask), commandWrites, editing)
	t.addEnvFiles(&t.Hidden, ToolRead, reading)
	t.addEnvFiles(&t.ReadOnly, commandWrites, editing)
	t.addProtectedNames()
	t.addServerSecrets()
	if outpost == "" {
		t.addHomeSettings(&t.Hidden, ToolRead, reading)
		t.addHomeSettings(&t.ReadOnly, commandWrites, editing)
		t.addLinks(&t.Hidden, ToolRead, reading)
		t.addLinks(&t.ReadOnly, commandWrites, editing)
		for _, glob := range j.scripts.Globs(escape) {
			t.addGlob(&t.ReadOnly, glob, t.fileExceptions(commandWrites, glob.Base)...)
		}
		if j.root != j.workspace {
			t.add(&t.ReadOnly, pathexpr.Below(j.workspace), pathexpr.Below(j.root))
		}
	}
	return t.result()
}

// openExpressions is expressions for OpenFileRules.
func (j *judge) openExpressions() (Expressions, error) {
	t := &translation{judge: j}
	t.addRules(&t.Hidden, slices.Concat(j.deny, j.ask), ToolRead, reading)
	t.addRules(&t.ReadOnly, j.deny, commandWrites, editing)
	if j.mode != ModeYolo || j.member {
		t.addEnvFiles(&t.Hidden, ToolRead, reading)
	}
	t.Pinned = nil
	return t.result()
}

func (t *translation) result() (Expressions, error) {
	slices.Sort(t.Pinned)
	t.Pinned = slices.Compact(t.Pinned)
	if t.err != nil {
		return Expressions{}, fmt.Errorf("the sandbox of macOS cannot enforce the rules: %w", t.err)
	}
	return t.Expressions, nil
}

func (t *translation) check(expression string, err error) string {
	if err == nil && !fitsSeatbelt(expression) {
		err = errors.New("a path is too long")
	}
	t.err = cmp.Or(t.err, err)
	return expression
}

func fitsSeatbelt(expression string) bool {
	return len(expression)+strings.Count(expression, `\`)+strings.Count(expression, `"`) <= MaxExpressionBytes
}

// add leaves out an exception that is too long, which can only make the set stricter.
func (t *translation) add(to *[]PathSet, match string, except ...string) {
	set := PathSet{t.check(match, nil), slices.DeleteFunc(slices.Clone(except), func(e string) bool { return !fitsSeatbelt(e) })}
	if !slices.ContainsFunc(*to, func(other PathSet) bool { return other.Match == match && slices.Equal(other.Except, set.Except) }) {
		*to = append(*to, set)
	}
}

func (t *translation) pin(glob pathexpr.Glob, anywhere bool) {
	if folders := t.check(glob.Folders(anywhere)); folders != "" {
		t.Pinned = append(t.Pinned, folders)
	}
}

// mirror gives the folder of the checkout that the agent's worktree stands for, and that worktree. See twin.
func (j *judge) mirror() (checkout, worktree string, ok bool) {
	if top, isSubfolder := strings.CutSuffix(j.root, j.subfolder); isSubfolder && !fspath.Inside(top, j.workspace) {
		return strings.TrimSuffix(j.workspace, j.subfolder), top, true
	}
	return j.workspace, j.root, j.root != j.workspace
}

// addGlob takes a glob in lower case, which holds in a worktree as in the checkout.
func (t *translation) addGlob(to *[]PathSet, glob pathexpr.Glob, except ...string) {
	globs := []pathexpr.Glob{glob}
	if checkout, worktree, ok := t.mirror(); ok {
		globs = append(globs, glob.Mirrored(strings.ToLower(checkout), strings.ToLower(worktree))...)
	}
	for _, glob := range globs {
		anywhere := glob.StartsAtAnyDepth() && fspath.Inside(glob.Base, strings.ToLower(t.root))
		if t.outpost != "" && !anywhere {
			continue
		}
		glob.Base = cmp.Or(t.outpost, glob.Base)
		t.add(to, t.check(glob.Wide()), except...)
		t.pin(glob, anywhere)
	}
}

func (t *translation) addRules(to *[]PathSet, list []*rule, tool string, how access) {
	for _, r := range list {
		if !r.guards(tool, how) || t.err != nil {
			continue
		}
		if r.bare() && t.outpost == "" {
			t.add(to, "^/")
		}
		for _, place := range r.path.wide {
			for _, glob := range t.parse(place) {
				t.addGlob(to, glob)
			}
		}
		if r.path.floating != "" && t.outpost == "" {
			for _, glob := range t.parse(anchored{"/", r.path.floating}) {
				t.add(to, t.check(glob.Wide()), pathexpr.Below(t.workspace), pathexpr.Below(t.root))
			}
		}
		if t.err != nil {
			t.err = fmt.Errorf("in %s, %w", r.text, t.err)
		}
	}
}

func (t *translation) parse(place anchored) []pathexpr.Glob {
	globs, err := pathexpr.Parse(place.base, place.glob)
	t.err = cmp.Or(t.err, err)
	return globs
}
