package fold_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
)

func TestView(t *testing.T) {
	for name, c := range map[string]struct {
		events []event
		want   string
	}{
		"an ordinary list makes no workflow": {
			[]event{list("p", "a"), call("x", "a"), task("x", "running", 1)}, "no plan"},
		"a cleared plan leaves none": {
			[]event{plan("p", "a"), plan("p")}, "no plan"},
		"dependencies block, whatever the todo says": {
			[]event{plan("p", "a:completed", "b<a", "c:in_progress<b")}, "waiting 33% [b] | a=completed b=ready c=blocked |"},
		"a todo in progress is selected before an earlier ready one": {
			[]event{turnStarts(), plan("p", "a", "b:in_progress")}, "running 0% [b] | a=ready b=in_progress |"},
		"a plan does not run once its turn is over, nor in a turn about something else": {
			[]event{turnStarts(), plan("p", "a:in_progress"), turnEnds(), turnStarts()}, "waiting 0% [a] | a=in_progress |"},
		"a plan that is sent back leaves none": {
			[]event{marked("p", "pending", "a"), rejected(), list("p")}, "no plan"},
		"a plan that is sent back gives way to the finished one, with its agents": {
			[]event{
				plan("p", "a"), call("x", "a"), plan("p", "a:completed"),
				marked("q", "pending", "b"), rejected(), list("q"), task("x", "completed", 1),
			},
			"completed 100% [a] | a=completed | x@a=completed"},
		"a finished plan selects its first step": {
			[]event{plan("p", "a:completed", "b:completed")}, "completed 100% [a] | a=completed b=completed |"},
		"a later ordinary list leaves the steps, and ends the plan's calls": {
			[]event{plan("p", "a"), call("x", "a"), list("q", "z"), call("y", "a"), task("x", "running", 1)},
			"running 0% [a] | a=running | x@a=running"},
		"a newer plan replaces the older one with its agents": {
			[]event{plan("p", "a"), call("x", "a"), task("x", "failed", 1), plan("q", "a")}, "waiting 0% [a] | a=ready |"},
		"calls count from the plan's first snapshot, marked or not": {
			[]event{call("w", "a"), list("p", "a"), call("x", "a"), plan("p", "a")}, "waiting 0% [a] | a=ready | x@a=pending"},
		"a call after completion is not the plan's": {
			[]event{plan("p", "a:completed"), call("x", "a"), task("x", "running", 1)}, "completed 100% [a] | a=completed |"},
		"a user message after completion ends the plan's calls for good": {
			[]event{plan("p", "a:completed"), userMessage(), plan("p", "a"), call("x", "a")}, "waiting 0% [a] | a=ready |"},
		"a user message before completion ends nothing": {
			[]event{plan("p", "a"), userMessage(), call("x", "a")}, "waiting 0% [a] | a=ready | x@a=pending"},
		"a running agent wins over a completed or blocked todo": {
			[]event{plan("p", "a:completed", "b", "c<b"), call("x", "a"), call("y", "c"), task("x", "running", 1), task("y", "paused", 2)},
			"running 33% [a] | a=running b=ready c=paused | y@c=paused x@a=running"},
		"the task's status wins over the call's": {
			[]event{plan("p", "a"), call("x", "a"), callBecomes("x", "completed", "tx"), task("x", "running", 1)},
			"running 0% [a] | a=running | x@a=running"},
		"unassigned agents are listed, and affect no step": {
			[]event{plan("p", "a"), call("x", ""), call("y", "z"), task("x", "failed", 1), task("y", "running", 2)},
			"running 0% [a] | a=ready | y@=running x@=failed"},
		"a retry that succeeds clears attention": {
			[]event{plan("p", "a"), call("x", "a"), task("x", "cancelled", 1), call("y", "a"), task("y", "completed", 2)},
			"waiting 0% [a] | a=ready | y@a=completed x@a=cancelled"},
		"the success of an agent beside it does not": {
			[]event{plan("p", "a"), call("x", "a"), call("y", "a"), endingAt(3, task("x", "failed", 1)), task("y", "completed", 2)},
			"attention 0% [a] | a=ready! | y@a=completed x@a=failed"},
		"an agent that could not start raises attention": {
			[]event{plan("p", "a"), call("x", "a"), callBecomes("x", "failed", "")}, "attention 0% [a] | a=ready! | x@a=failed"},
		"one that was launched before the approval does not": {
			[]event{marked("p", "pending", "a"), call("x", "a"), callBecomes("x", "failed", "")}, "waiting 0% [a] | a=ready | x@a=refused"},
		"completing the step clears attention": {
			[]event{plan("p", "a"), call("x", "a"), task("x", "failed", 1), plan("p", "a:completed")},
			"completed 100% [a] | a=completed | x@a=failed"},
		"a refused call raises no attention": {
			[]event{plan("p", "a"), call("x", "a"), refused("x")}, "waiting 0% [a] | a=ready | x@a=refused"},
		"descendants raise attention, but do not make the step run": {
			[]event{child("y", "z", "failed", 3), plan("p", "a"), call("x", "a"), child("x", "y", "running", 2), task("x", "completed", 1)},
			"attention 0% [a] | a=ready! | z@a=failed y@a=running x@a=completed"},
		"a plan amended after approval keeps its agents": {
			[]event{plan("p", "a", "b"), call("x", "a"), call("y", "b"), marked("q", "changed", "a", "c")},
			"waiting 0% [a] | a=ready c=ready | y@=pending x@a=pending"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, view := open(numbered(c.events)); sketch(view) != c.want {
				t.Errorf("got  %s\nwant %s", sketch(view), c.want)
			}
		})
	}
}

func TestRepeatedCallIDKeepsTasksApart(t *testing.T) {
	second := call("x", "b")
	second.At = 5
	_, view := open(numbered([]event{plan("p", "a", "b"), call("x", "a"), callBecomes("x", "failed", "tx"), second, task("x", "failed", 1)}))
	if want := "attention 0% [a] | a=ready! b=ready | x@b=pending x@a=failed"; sketch(view) != want {
		t.Errorf("got  %s\nwant %s", sketch(view), want)
	}
}

func TestAttentionExplainsItself(t *testing.T) {
	_, view := open(numbered([]event{plan("p", "a"), call("x", "a"), call("y", "a"), task("y", "failed", 2), task("x", "failed", 1)}))
	step, latest := view.Plan.Steps[0], view.Agents[0]
	if step.AttentionError != "y broke" || step.AttentionAgentId != latest.Id || latest.Error != "y broke" || latest.Task.Prompt != "" {
		t.Errorf("step %v, agent %v; want both to name the latest failure, without the prompt", step, latest)
	}
}

func TestApproval(t *testing.T) {
	view, _ := open(nil)
	for i, c := range []struct {
		event event
		want  string
	}{
		{marked("p", "pending", "a"), "pending"},
		{approved("p"), "approved"},
		{marked("p", "changed", "a", "b"), "changed"},
	} {
		view.Apply(c.event)
		if got := word(view.Changes().Plan.Approval); got != c.want {
			t.Errorf("after event %d: %s, want %s", i, got, c.want)
		}
	}
	view.Apply(approved("another"))
	if changes := view.Changes(); changes != nil {
		t.Errorf("approving another plan changed %v", changes)
	}
}

func TestGraph(t *testing.T) {
	_, view := open([]event{plan("p", "d<c,a", "a<a,nowhere", "b<a,a", "c<b", "x<y", "y<x,a", "z<y")})
	type ids = []string
	type node struct {
		Number              int32
		ID                  string
		Column              int32
		DependsOn, Unblocks ids
	}
	var got []node
	for _, step := range view.Plan.Steps {
		got = append(got, node{step.Number, step.Id, step.Column, step.DependsOn, step.Unblocks})
	}
	want := []node{
		{1, "d", 3, ids{"c", "a"}, nil}, {2, "a", 0, nil, ids{"d", "b", "y"}}, {3, "b", 1, ids{"a"}, ids{"c"}}, {4, "c", 2, ids{"b"}, ids{"d"}},
		{5, "x", 4, ids{"y"}, ids{"y"}}, {6, "y", 4, ids{"x", "a"}, ids{"x", "z"}}, {7, "z", 4, ids{"y"}, nil},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestChangesHoldOnlyWhatChanged(t *testing.T) {
	view, first := open(numbered([]event{
		artifact("1", "old"), artifact("2", "other"), plan("p", "a"), call("x", "a"), call("y", "a"), task("x", "running", 1),
	}))
	if !first.Whole || len(first.Deliverables) != 2 {
		t.Fatalf("first = %v, want the whole view", first)
	}
	view.Apply(task("x", "running", 1))
	view.Apply(artifact("1", "new"))
	next := view.Changes()
	if next.Whole || next.Plan != nil || len(next.Agents) != 1 || next.Agents[0].Status != projectionv1.AgentStatus_AGENT_STATUS_RUNNING ||
		len(next.Deliverables) != 1 || next.Deliverables[0].Title != "new" {
		t.Errorf("next = %v, want one agent and one deliverable", next)
	}
}

func TestAPlanThatWasLeftSaysSo(t *testing.T) {
	view, _ := open(nil)
	var latest *projectionv1.Plan
	for i, c := range []struct {
		event event
		want  bool
	}{
		{plan("p", "a:completed", "b:in_progress"), false},
		{list("p"), true},
		{plan("q", "a:completed"), false},
		{list("r", "other"), false},
	} {
		view.Apply(c.event)
		if changed := view.Changes().GetPlan(); changed != nil {
			latest = changed
		}
		if latest.Superseded != c.want {
			t.Errorf("after event %d: superseded = %v", i, latest.Superseded)
		}
	}
}
