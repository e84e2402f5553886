package fold_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// A watcher that applies every change ends where a reader ends who opens the
// session later, and gets the transcript first and each task's last state after it.
func TestWatchingEqualsReopening(t *testing.T) {
	for seed := range uint64(300) {
		events := randomSession(rand.New(rand.NewPCG(seed, 1)), 60)
		live, watched := open(nil)
		var transcript []event
		tasks := map[string]event{}
		for i, e := range events {
			live.Apply(e)
			watched = merge(watched, live.Changes())
			if e.Type == "task_changed" {
				tasks[e.Data.Task.Id] = e
			} else {
				transcript = append(transcript, e)
			}
			stored := slices.Clone(transcript)
			for _, id := range slices.Sorted(maps.Keys(tasks)) {
				stored = append(stored, tasks[id])
			}
			if _, reopened := open(stored); !proto.Equal(byID(watched), byID(reopened)) {
				t.Fatalf("seed %d, event %d:\nwatched  %s\nreopened %s", seed, i, sketch(watched), sketch(reopened))
			}
		}
	}
}

func randomSession(r *rand.Rand, length int) []event {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var events []event
	for planID, calls := 0, 0; len(events) < length; {
		someCall := r.IntN(calls + 1)
		id, status := fmt.Sprint("c", someCall), pick("running", "paused", "completed", "failed", "cancelled")
		switch r.IntN(10) {
		case 0, 1:
			planID += r.IntN(5) / 4
			var todos []string
			for _, todo := range []string{"a", "b", "c"}[:r.IntN(4)] {
				todos = append(todos, todo+pick("", ":in_progress", ":completed")+pick("", "<a", "<b,c"))
			}
			snapshot := marked(fmt.Sprint(planID), pick("pending", "approved", "changed"), todos...)
			snapshot.Data.Update.Meta.QwenSessionWorkflow = r.IntN(4) > 0
			events = append(events, snapshot)
		case 2, 3:
			events, calls = append(events, call(fmt.Sprint("c", calls), pick("a", "b", "c", ""))), calls+1
		case 4:
			events = append(events, callBecomes(id, pick("in_progress", "completed", "failed"), pick("", "t"+id)))
		case 5, 6:
			events = append(events, task(id, status, float64(someCall)))
		case 7:
			events = append(events, child(id, "d"+id, status, float64(someCall)))
		case 9:
			events = append(events, []event{rejected(), turnStarts(), turnEnds(), refused(id)}[r.IntN(4)])
		case 8:
			events = append(events, userMessage(), artifact(pick("1", "2"), status))
		}
	}
	return numbered(events)
}

// merge does what a client does with a message.
func merge(view, changes *projectionv1.WatchWorkflowResponse) *projectionv1.WatchWorkflowResponse {
	if changes.GetWhole() {
		return changes
	}
	view.Plan = cmp.Or(changes.GetPlan(), view.Plan)
	view.Agents = upsert(view.Agents, changes.GetAgents())
	view.Deliverables = upsert(view.Deliverables, changes.GetDeliverables())
	return view
}

func upsert[T interface {
	*projectionv1.Agent | *sessionv1.Artifact
	GetId() string
}](all, changed []T) []T {
	for _, item := range changed {
		if i := slices.IndexFunc(all, func(old T) bool { return old.GetId() == item.GetId() }); i >= 0 {
			all[i] = item
		} else {
			all = append(all, item)
		}
	}
	return all
}

func byID(view *projectionv1.WatchWorkflowResponse) *projectionv1.WatchWorkflowResponse {
	slices.SortFunc(view.Agents, func(a, b *projectionv1.Agent) int { return cmp.Compare(a.Id, b.Id) })
	return view
}
