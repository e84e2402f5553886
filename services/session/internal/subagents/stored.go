package subagents

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/store"
)

// List gives every subagent of a session, in the order of their launch.
// working must have been read first: an agent that ends meanwhile is then in the store.
func List(ctx context.Context, stored *store.Store, sessionID string, working map[string]*sessionv1.Task) ([]*sessionv1.Task, error) {
	tasks, err := stored.Agents(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	for i, task := range tasks {
		if task.Status == sessionevent.TaskRunning {
			tasks[i] = cmp.Or(working[task.Id], task)
		}
		delete(working, task.Id)
	}
	tasks = slices.AppendSeq(tasks, maps.Values(working))
	for i, task := range tasks {
		if task.Status == sessionevent.TaskRunning {
			tasks[i] = withTimeSoFar(task)
		}
	}
	return tasks, nil
}

// Repair ends the agents that a dead owner left at work, and gives the news of those in the background. It repeats none of their work.
func (s *Set) Repair(ctx context.Context) (news []store.Notice, err error) {
	tasks, err := s.Session.Store.Agents(ctx, s.Session.ID)
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		if task.Status != sessionevent.TaskRunning {
			continue
		}
		if err := s.endInterrupted(ctx, task); err != nil {
			return nil, err
		}
		if task.IsBackgrounded {
			news = append(news, notice(task, answerText(task, ""), true))
		}
	}
	return news, nil
}

func (s *Set) endInterrupted(ctx context.Context, task *sessionv1.Task) error {
	own, err := s.Session.Store.Get(ctx, task.TranscriptSessionId)
	if err != nil {
		return err
	}
	left, err := recorder.ReadUnfinished(ctx, s.Session.Store, own)
	if err != nil {
		return err
	}
	lastHeardFrom := max(task.StartTime, float64(own.Updated.UnixMilli()))
	endTask(task, lastHeardFrom, lifetime.ErrInterrupted)
	own.Closed = true
	log := s.Session.OpenLog(own.ID, own.LastEvent)
	log.Skip()
	events := append(left.Endings(), sessionevent.New(sessionevent.Closed{}))
	log.Add(store.Batch{State: &own.State, Agents: []*sessionv1.Task{task}, Events: events})
	s.Publish(task)
	return log.Commit()
}
