package fold

import (
	"slices"
	"strconv"

	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// crew is the agents of one plan, with running totals so that nothing has to walk them all.
type crew struct {
	planID string
	// done: every todo is completed. closed: something happened after that, so later calls are not the plan's.
	done, closed bool

	tasks           *tasks
	agents, changed []*agent
	byCall, byTask  map[string]*agent
	// byTodo has an entry for every todo_id that a call gave, known or not.
	byTodo map[string]*team
	steps  map[string]bool
	active int
}

// team is the agents of one todo, descendants included.
type team struct {
	agents []*agent
	// running and paused count only those that the conversation launched.
	running, paused int
	// trouble is the latest one that failed or was cancelled.
	trouble *agent
}

func newCrew(tasks *tasks) *crew {
	return &crew{tasks: tasks, byCall: map[string]*agent{}, byTask: map[string]*agent{}, byTodo: map[string]*team{}}
}

func (c *crew) closeIfDone() { c.closed = c.closed || c.done }

func (c *crew) addCall(event *sessionv1.Event, call *sessionv1.Update) {
	if c.closed {
		return
	}
	a := &agent{
		id:     "call-" + strconv.FormatUint(uint64(event.GetId()), 10),
		todoID: call.GetMeta().GetTodoId(), callID: call.GetToolCallId(), callTime: event.GetAt(),
	}
	c.byCall[a.callID] = a
	c.add(a)
	c.updateCall(call)
}

func (c *crew) updateCall(update *sessionv1.Update) {
	a := c.byCall[update.GetToolCallId()]
	if a == nil {
		return
	}
	c.change(a, func() { a.absorb(update) })
	if a.task != nil {
		return
	}
	if a.namedTask != "" {
		c.byTask[a.namedTask] = a
		c.taskChanged(c.tasks.byID[a.namedTask])
	} else {
		c.taskChanged(c.tasks.byID[c.tasks.byCall[a.callID]])
	}
}

// taskChanged passes a task to its agent, if it has one here.
func (c *crew) taskChanged(task *sessionv1.Task) {
	a := c.agentOf(task)
	if a == nil {
		return
	}
	first := a.task == nil
	c.byTask[task.Id] = a
	c.change(a, func() { a.task = task })
	if first {
		for _, child := range c.tasks.children[task.Id] {
			c.taskChanged(c.tasks.byID[child])
		}
	}
}

func (c *crew) agentOf(task *sessionv1.Task) *agent {
	if task == nil {
		return nil
	}
	if a := c.byTask[task.Id]; a != nil {
		return a
	}
	if parentID := task.GetParentAgentId(); parentID != "" {
		parent := c.byTask[parentID]
		if parent == nil || parent.task == nil {
			return nil
		}
		descendant := &agent{id: "task-" + task.Id, todoID: parent.todoID, parent: parent}
		c.add(descendant)
		return descendant
	}
	// A task that started before the call belongs to an earlier call with the same id.
	if a := c.byCall[task.GetToolUseId()]; a != nil && a.task == nil && a.namedTask == "" && task.StartTime >= a.callTime {
		return a
	}
	return nil
}

// add takes in an agent that has no status yet, and so counts toward nothing.
func (c *crew) add(a *agent) {
	c.agents = append(c.agents, a)
	if c.byTodo[a.todoID] == nil {
		c.byTodo[a.todoID] = &team{}
	}
	c.byTodo[a.todoID].agents = append(c.byTodo[a.todoID].agents, a)
}

// change keeps the totals right across an edit of an agent.
func (c *crew) change(a *agent, edit func()) {
	team := c.byTodo[a.todoID]
	c.count(team, a, -1)
	edit()
	c.count(team, a, +1)
	c.markChanged(a)

	candidates := []*agent{a}
	if team.trouble == a && !a.troubled() {
		team.trouble, candidates = nil, team.agents
	}
	for _, candidate := range candidates {
		if candidate.troubled() && candidate.startedAfter(team.trouble) {
			team.trouble = candidate
		}
	}
}

func (c *crew) count(team *team, a *agent, by int) {
	var direct *int
	switch a.status() {
	case projectionv1.AgentStatus_AGENT_STATUS_RUNNING:
		direct = &team.running
	case projectionv1.AgentStatus_AGENT_STATUS_PAUSED:
		direct = &team.paused
	default:
		return
	}
	c.active += by
	if a.parent == nil {
		*direct += by
	}
}

func (c *crew) markChanged(a *agent) {
	if !a.changed {
		a.changed, c.changed = true, append(c.changed, a)
	}
}

// setSteps assigns the agents of steps that came, and unassigns those of steps that went.
func (c *crew) setSteps(entries []*sessionv1.PlanEntry) {
	before := c.steps
	c.steps = make(map[string]bool, len(entries))
	for _, entry := range entries {
		c.steps[todoID(entry)] = true
	}
	for _, ids := range []map[string]bool{before, c.steps} {
		for id := range ids {
			if team := c.byTodo[id]; team != nil && before[id] != c.steps[id] {
				for _, a := range team.agents {
					c.markChanged(a)
				}
			}
		}
	}
}

// report describes the agents that changed since the last report, or all of them, the last added first.
func (c *crew) report(all bool) []*projectionv1.Agent {
	agents := c.changed
	if all {
		agents = c.agents
	}
	described := make([]*projectionv1.Agent, 0, len(agents))
	for _, a := range slices.Backward(agents) {
		a.changed = false
		described = append(described, a.describe(c.steps[a.todoID]))
	}
	c.changed = nil
	return described
}
