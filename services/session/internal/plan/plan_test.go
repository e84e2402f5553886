package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/sessionevent"
)

// list reads steps such as "a b<a +c<": + is completed, ~ in progress, a
// trailing ' rewords the step, and the ids after < block it.
func list(text string) (todos Todos) {
	for word := range strings.FieldsSeq(text) {
		head, edges, hasEdges := strings.Cut(word, "<")
		todo := Todo{ID: strings.Trim(head, "+~'"), Content: strings.Trim(head, "+~"), Status: Pending}
		if status, ok := map[byte]string{'+': Completed, '~': InProgress}[head[0]]; ok {
			todo.Status = status
		}
		if hasEdges {
			todo.BlockedBy = append([]string{}, strings.Split(edges, "")...)
		}
		todos = append(todos, todo)
	}
	return todos
}

func TestCheck(t *testing.T) {
	for want, todos := range map[string]Todos{
		"":                    list("~a ~b +c<ab"),
		"not be blank":        {{ID: " ", Content: "x", Status: Pending}},
		"1 to 500":            {{ID: strings.Repeat("é", 501), Content: "x", Status: Pending}},
		"content is blank":    {{ID: "a", Content: "\n", Status: Pending}},
		`not "done"`:          {{ID: "a", Content: "x", Status: "done"}},
		`names ""`:            {{ID: "a", Content: "x", Status: Pending, BlockedBy: []string{""}}},
		"two todos":           list("a a"),
		"by itself":           list("a<a"),
		"not in the list":     list("a<z"),
		"twice":               list("a b<aa"),
		"holds up a, b, c, d": list("a<c b<a c<b d<c e"),
	} {
		if err := todos.Check(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("Check(%v) = %v, want %q", todos, err, want)
		}
	}
}

func TestOmittedEdgesAreInherited(t *testing.T) {
	for _, test := range []struct{ before, written, want string }{
		{"a b<a", "+a b", "+a b<a"},
		{"a b<a", "a b<", "a b"},
		{"a b c<ab", "b c", "b c<b"},
		{"a b<a c<a", "a<b b c", "a<b b c"},
		{"+a +b<a", "a b", "a b"},
	} {
		var s State
		s.Write(list(test.before), "1", false, false)
		s.Write(list(test.written), "2", false, false)
		if !slices.EqualFunc(s.Todos, list(test.want), sameWork) {
			t.Errorf("%q after %q gives %v, want %s", test.written, test.before, s.Todos, test.want)
		}
	}
}

func TestAListKeepsItsIDUntilItIsFinishedOrCleared(t *testing.T) {
	var s State
	for _, step := range []struct {
		written string
		renewed bool
	}{{"a", true}, {"b c", false}, {"+b +c", false}, {"d", true}, {"", false}, {"e", true}} {
		before := s.ID
		if s.Write(list(step.written), "call", true, false); (s.ID != before) != step.renewed {
			t.Errorf("writing %q: renewed is %v", step.written, !step.renewed)
		}
	}
}

func TestBindingInPlanMode(t *testing.T) {
	for written, source := range map[string]string{
		"a b<a": "second", "x": "second", "~a b<a": "first",
		"~a": "", "b<a ~a": "", "~a' b<a": "", "~a b<": "", "": "",
	} {
		var s State
		s.Write(list("a b<a"), "first", true, true)
		approval, got := s.Write(list(written), "second", true, true), ""
		if s.Revision != nil {
			got = s.Revision.SourceCallID
		}
		if got != source || approval != sessionevent.AwaitsApproval {
			t.Errorf("writing %q binds %q and is %q, want %q", written, got, approval, source)
		}
	}
}

func approved() State {
	var s State
	s.Write(list("a b<a"), "first", true, true)
	s.Approve()
	return s
}

func TestMarksAfterApproval(t *testing.T) {
	for written, want := range map[string]sessionevent.Approval{
		"+a ~b": sessionevent.Approved, "b a": sessionevent.Approved, "+a +b": sessionevent.Approved,
		"a' b": sessionevent.Changed, "a b<": sessionevent.Changed, "a b c": sessionevent.Changed, "a": sessionevent.Changed, "x y": sessionevent.Changed, "": "",
	} {
		s := approved()
		if got := s.Write(list(written), "second", true, false); got != want {
			t.Errorf("writing %q is %q, want %q", written, got, want)
		}
	}
	s := approved()
	if got := s.Write(list("a b"), "second", false, false); got != "" || s.Revision != nil {
		t.Errorf("with the setting off, got %q and %v", got, s.Revision)
	}
}

func TestAdmit(t *testing.T) {
	for _, test := range []struct {
		written, todoID  string
		covered, refused bool
	}{
		{"a b", "b", true, false}, {"a b", "", false, true}, {"a b", "z", false, true},
		{"a b'", "a", true, false}, {"a b'", "b", false, false}, {"a b c", "c", false, false},
		{"a", "b", false, true}, {"+a +b", "", false, false}, {"+a +b", "a", false, false},
	} {
		s := approved()
		s.Write(list(test.written), "second", true, false)
		if covered, err := s.Admit(test.todoID); covered != test.covered || (err != nil) != test.refused {
			t.Errorf("%+v: got %v, %v", test, covered, err)
		}
	}
}
