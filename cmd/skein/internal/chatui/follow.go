package chatui

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

type (
	runEvents struct {
		id     string
		events []*runnerv1.RunEvent
	}
	runEnded struct{ id string }
	// ended closes the screen.
	ended struct{ cause error }
)

// follower sends the screen a session's events, and those of its live runs.
type follower struct {
	ctx    context.Context
	runner runnerv1.RunnerServiceClient
	send   func(tea.Msg)
	// watched has a channel for each run, which is closed when its watch ends.
	watched map[string]chan struct{}
}

func (f *follower) follow(sessions sessionv1.SessionServiceClient, id string, cursor uint32) error {
	runOfCall := map[string]string{}
	request := &sessionv1.WatchEventsRequest{SessionId: id, After: cursor, WithTasks: true}
	err := sessionevent.Watch(f.ctx, sessions, request, func(event *sessionv1.Event) bool {
		payload := sessionevent.Decode(event)
		switch p := payload.(type) {
		case sessionevent.TaskChanged:
			if p.Task.GetKind() == sessionevent.TaskWorkflow && p.Task.Status == sessionevent.TaskRunning {
				f.watch(p.Task.Id)
			}
		case sessionevent.TaskNotification:
			f.drain(p.TaskID)
		case sessionevent.CallUpdated:
			if p.TaskID != "" && p.Tool == rules.ToolWorkflow {
				runOfCall[p.ID] = p.TaskID
				f.watch(p.TaskID)
			} else if p.Ended() {
				f.drain(runOfCall[p.ID])
			}
		}
		f.send(payload)
		return sessionevent.KindOf(event) == sessionevent.KindClosed
	})
	if err == nil {
		return errors.New("the session was closed elsewhere")
	}
	return err
}

func (f *follower) watch(id string) {
	if earlier, ok := f.watched[id]; ok {
		select {
		case <-earlier:
		default:
			return
		}
	}
	done := make(chan struct{})
	f.watched[id] = done
	go func() {
		defer close(done)
		// If this fails, the tree is missing, and the session still tells how the run ends.
		_ = rpc.WatchRun(f.ctx, f.runner, id, func(events []*runnerv1.RunEvent) { f.send(runEvents{id, events}) })
		f.send(runEnded{id})
	}()
}

// drain lets the last events of a run that has ended reach the screen before its result does.
func (f *follower) drain(id string) {
	if done, ok := f.watched[id]; ok {
		if got, err := f.runner.GetRun(f.ctx, &runnerv1.GetRunRequest{Id: id}); err == nil && !got.Run.IsLive() {
			<-done
		}
	}
}
