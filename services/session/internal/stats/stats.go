// Package stats adds up what a session has used, from its transcript and those of its subagents.
package stats

import (
	"cmp"
	"context"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/runs"
	"github.com/skein/skein/services/session/internal/store"
)

// unknownModel stands for the model of a turn that the first release recorded, which did not name it.
const unknownModel = "unknown"

// Read covers the turns and the subagents that have ended, and the runs as they are now.
func Read(
	ctx context.Context, stored *store.Store, runner runnerv1.RunnerServiceClient, session store.Record,
) (*sessionv1.GetStatsResponse, error) {
	started := float64(session.Created.UnixMilli())
	total := &sessionv1.GetStatsResponse{
		V: 1, SessionId: session.ID, WorkspaceCwd: session.Workspace, SessionStartTimeMs: started, DurationMs: sessionevent.Now() - started,
		Models: map[string]*sessionv1.ModelStats{}, Files: &sessionv1.FileStats{},
		Tools: &sessionv1.ToolStats{ByName: map[string]*sessionv1.OneToolStats{}},
	}
	// A subagent's requests are in the session's transcript, so that is read first.
	asked := map[callKey]bool{}
	conversation := &transcriptTally{total: total, asked: asked}
	if err := conversation.read(ctx, stored, session.ID); err != nil {
		return nil, err
	}
	total.ConversationUsage, total.PromptCount = conversation.usage, conversation.prompts

	agents, err := stored.Agents(ctx, session.ID)
	if err != nil {
		return nil, err
	}
	for _, task := range agents {
		subagent := &transcriptTally{total: total, asked: asked, taskID: task.Id}
		if err := subagent.read(ctx, stored, task.TranscriptSessionId); err != nil {
			return nil, err
		}
		total.SubagentUsage = model.AddUsage(total.SubagentUsage, subagent.usage)
	}
	own, err := runs.StartedBy(ctx, runner, session)
	for _, run := range own {
		total.RunUsage = model.AddUsage(total.RunUsage, run.Usage)
	}
	return total, err
}

// callKey names a tool call. taskID is empty for the conversation's own.
type callKey struct{ taskID, callID string }

// transcriptTally adds one transcript to the total.
type transcriptTally struct {
	total  *sessionv1.GetStatsResponse
	taskID string
	// asked holds the calls that were put to a person.
	asked map[callKey]bool
	// allowedAt holds when each running call was allowed.
	allowedAt map[string]float64
	usage     *agentv1.Usage
	prompts   int32
}

func (t *transcriptTally) read(ctx context.Context, stored *store.Store, id string) error {
	t.allowedAt = map[string]float64{}
	return stored.EachEvent(ctx, id, 0, func(e *sessionv1.Event) {
		switch p := sessionevent.Decode(e).(type) {
		case sessionevent.UserMessage:
			t.prompts++
		case sessionevent.RequestOpened:
			t.asked[callKey{p.Request.TaskId, p.Request.Action.GetToolCallId()}] = true
		case sessionevent.CallUpdated:
			if p.Ended() {
				t.addCall(p.Call, e.At)
			} else if p.Status == sessionevent.CallInProgress {
				t.allowedAt[p.ID] = cmp.Or(t.allowedAt[p.ID], e.At)
			}
		case sessionevent.TurnEnded:
			t.addTurn(p)
		}
	})
}

func (t *transcriptTally) addTurn(turn sessionevent.TurnEnded) {
	if turn.Usage == nil && turn.Requests == nil {
		return
	}
	t.usage = model.AddUsage(t.usage, turn.Usage)
	id := cmp.Or(turn.Model, unknownModel)
	if t.total.Models[id] == nil {
		t.total.Models[id] = &sessionv1.ModelStats{Api: &sessionv1.RequestStats{}, Tokens: &sessionv1.TokenStats{}}
	}
	api, tokens := t.total.Models[id].Api, t.total.Models[id].Tokens
	api.TotalRequests += turn.Requests.GetTotalRequests()
	api.TotalErrors += turn.Requests.GetTotalErrors()
	api.TotalLatencyMs += turn.Requests.GetTotalLatencyMs()
	tokens.Prompt += float64(turn.Usage.GetInputTokens())
	tokens.Cached += float64(turn.Usage.GetCachedTokens())
	tokens.Candidates += float64(turn.Usage.GetOutputTokens())
	tokens.Total = tokens.Prompt + tokens.Candidates
}

func (t *transcriptTally) addCall(call sessionevent.Call, endedAt float64) {
	all := t.total.Tools
	if all.ByName[call.Tool] == nil {
		all.ByName[call.Tool] = &sessionv1.OneToolStats{Decisions: &sessionv1.Decisions{}}
	}
	tool := all.ByName[call.Tool]
	tool.Count, all.TotalCalls = tool.Count+1, all.TotalCalls+1
	if call.Status == sessionevent.CallCompleted {
		tool.Success, all.TotalSuccess = tool.Success+1, all.TotalSuccess+1
	} else {
		tool.Fail, all.TotalFail = tool.Fail+1, all.TotalFail+1
	}

	key := callKey{t.taskID, call.ID}
	allowedAt, ran := t.allowedAt[call.ID]
	switch {
	case call.Refused:
		tool.Decisions.Reject++
	case ran && t.asked[key]:
		tool.Decisions.Accept++
	case ran:
		tool.Decisions.AutoAccept++
	}
	if ran {
		tool.DurationMs += endedAt - allowedAt
		all.TotalDurationMs += endedAt - allowedAt
	}
	// A model may use an id again.
	delete(t.allowedAt, call.ID)
	delete(t.asked, key)

	if diff, ok := call.Diff(); ok {
		t.total.Files.TotalLinesAdded += int32(diff.Added)
		t.total.Files.TotalLinesRemoved += int32(diff.Removed)
	}
}
