package fold

import (
	"cmp"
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
	// trouble is the last to have failed or been cancelled. retry is the last launched of those that run or have succeeded.
	trouble, retry *agent
}

// needsAttention holds until an agent is launched after the trouble. One that worked beside it does not make up for it.
func (s stepAgents) needsAttention() bool {
	return s.trouble != nil && (s.retry == nil || s.retry.startTime() < s.trouble.endTime())
}

func newRoster(tasks *tasks) *roster {
	return &roster{tasks: tasks, byCall: map[string]*agent{}, byTask: map[string]*agent{}, byTodo: map[string]*stepAgents{}}
}

func (r *roster) closeIfDone() { r.closed = r.closed || r.done }

func (r *roster) addCall(event *sessionv1.Event, call sessionevent.Call, beforeApproval bool) {
	if r.closed {
		return
	}
	a := &agent{
		id:     "call-" + strconv.FormatUint(uint64(event.GetId()), 10),
		todoID: call.TodoID, callID: call.ID, callTime: event.GetAt(), beforeApproval: beforeApproval,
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

	step.trouble = latest(step.trouble, a, step.agents, (*agent).troubled, (*agent).endTime)
	step.retry = latest(step.retry, a, step.agents, (*agent).sound, (*agent).startTime)
}

// latest gives the last by time of the agents that qualify, given the one that was so before an agent changed.
// It looks at all of them only if that very one changed. Ties go by id, so the order in which news came makes no difference.
func latest(before, changed *agent, all []*agent, qualifies func(*agent) bool, time func(*agent) float64) *agent {
	last, candidates := before, []*agent{changed}
	if before == changed {
		last, candidates = nil, all
	}
	for _, a := range candidates {
		if qualifies(a) && (last == nil || cmp.Or(cmp.Compare(time(a), time(last)), cmp.Compare(a.id, last.id)) > 0) {
			last = a
		}
	}
	return last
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
