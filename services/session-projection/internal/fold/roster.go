package fold

import (
	"slices"
	"strconv"

	"github.com/skein/skein/pkg/sessionevent"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// roster is the agents of one plan, with running totals so that nothing has to walk them all.
type roster struct {
	planID string
	// done: every todo is completed. closed: something happened after that, so later calls are not the plan's.
	done, closed bool

	tasks           *tasks
	agents, changed []*agent
	byCall, byTask  map[string]*agent
	// byTodo has an entry for every todo_id that a call gave, known or not.
	byTodo map[string]*stepAgents
	steps  map[string]bool
	active int
}

// stepAgents is the agents of one todo, descendants included.
type stepAgents struct {
	agents []*agent
	// running and paused count only those that the conversation launched.
	running, paused int
	// trouble is the latest one that failed or was cancelled.
	trouble *agent
}

func newRoster(tasks *tasks) *roster {
	return &roster{tasks: tasks, byCall: map[string]*agent{}, byTask: map[string]*agent{}, byTodo: map[string]*stepAgents{}}
}

func (r *roster) closeIfDone() { r.closed = r.closed || r.done }

func (r *roster) addCall(event *sessionv1.Event, call sessionevent.Call) {
	if r.closed {
		return
	}
	a := &agent{
		id:     "call-" + strconv.FormatUint(uint64(event.GetId()), 10),
		todoID: call.TodoID, callID: call.ID, callTime: event.GetAt(),
	}
	r.byCall[a.callID] = a
	r.add(a)
	r.updateCall(call)
}

func (r *roster) updateCall(update sessionevent.Call) {
	a := r.byCall[update.ID]
	if a == nil {
		return
	}
	r.change(a, func() { a.absorb(update) })
	if a.task != nil {
		return
	}
	if a.namedTask != "" {
		r.byTask[a.namedTask] = a
		r.taskChanged(r.tasks.byID[a.namedTask])
	} else {
		r.taskChanged(r.tasks.byID[r.tasks.byCall[a.callID]])
	}
}

// taskChanged passes a task to its agent, if it has one here.
func (r *roster) taskChanged(task *sessionv1.Task) {
	a := r.agentOf(task)
	if a == nil {
		return
	}
	first := a.task == nil
	r.byTask[task.Id] = a
	r.change(a, func() { a.task = task })
	if first {
		for _, child := range r.tasks.children[task.Id] {
			r.taskChanged(r.tasks.byID[child])
		}
	}
}

func (r *roster) agentOf(task *sessionv1.Task) *agent {
	if task == nil {
		return nil
	}
	if a := r.byTask[task.Id]; a != nil {
		return a
	}
	if parentID := task.GetParentAgentId(); parentID != "" {
		parent := r.byTask[parentID]
		if parent == nil || parent.task == nil {
			return nil
		}
		descendant := &agent{id: "task-" + task.Id, todoID: parent.todoID, parent: parent}
		r.add(descendant)
		return descendant
	}
	// A task that started before the call belongs to an earlier call with the same id.
	if a := r.byCall[task.GetToolUseId()]; a != nil && a.task == nil && a.namedTask == "" && task.StartTime >= a.callTime {
		return a
	}
	return nil
}

// add takes in an agent that has no status yet, and so counts toward nothing.
func (r *roster) add(a *agent) {
	r.agents = append(r.agents, a)
	if r.byTodo[a.todoID] == nil {
		r.byTodo[a.todoID] = &stepAgents{}
	}
	r.byTodo[a.todoID].agents = append(r.byTodo[a.todoID].agents, a)
}

// change keeps the totals right across an edit of an agent.
func (r *roster) change(a *agent, edit func()) {
	step := r.byTodo[a.todoID]
	r.count(step, a, -1)
	edit()
	r.count(step, a, +1)
	r.markChanged(a)

	candidates := []*agent{a}
	if step.trouble == a && !a.troubled() {
		step.trouble, candidates = nil, step.agents
	}
	for _, candidate := range candidates {
		if candidate.troubled() && candidate.startedAfter(step.trouble) {
			step.trouble = candidate
		}
	}
}

func (r *roster) count(step *stepAgents, a *agent, by int) {
	var direct *int
	switch a.status() {
	case projectionv1.AgentStatus_AGENT_STATUS_RUNNING:
		direct = &step.running
	case projectionv1.AgentStatus_AGENT_STATUS_PAUSED:
		direct = &step.paused
	default:
		return
	}
	r.active += by
	if a.parent == nil {
		*direct += by
	}
}

func (r *roster) markChanged(a *agent) {
	if !a.changed {
		a.changed, r.changed = true, append(r.changed, a)
	}
}

// setSteps assigns the agents of steps that came, and unassigns those of steps that went.
func (r *roster) setSteps(entries []*sessionv1.PlanEntry) {
	before := r.steps
	r.steps = make(map[string]bool, len(entries))
	for _, entry := range entries {
		r.steps[todoID(entry)] = true
	}
	for _, ids := range []map[string]bool{before, r.steps} {
		for id := range ids {
			if step := r.byTodo[id]; step != nil && before[id] != r.steps[id] {
				for _, a := range step.agents {
					r.markChanged(a)
				}
			}
		}
	}
}

// report describes the agents that changed since the last report, or all of them, the last added first.
func (r *roster) report(all bool) []*projectionv1.Agent {
	agents := r.changed
	if all {
		agents = r.agents
	}
	described := make([]*projectionv1.Agent, 0, len(agents))
	for _, a := range slices.Backward(agents) {
		a.changed = false
		described = append(described, a.describe(r.steps[a.todoID]))
	}
	r.changed = nil
	return described
}
