package subagents

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/state"
)

const (
	keptActivities   = 5
	maxActivityRunes = 200
)

// progress keeps a working agent's task up to date. It is the recorder's Subagent.
type progress struct {
	publish func(*sessionv1.Task)
	logger  *zap.Logger

	mu sync.Mutex
	// task is replaced and never changed, since watchers hold it.
	task *sessionv1.Task
}

func (p *progress) Task() *sessionv1.Task {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.task
}

// change publishes a new state of the task.
func (p *progress) change(edit func(*sessionv1.Task)) *sessionv1.Task {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.task = withTimeSoFar(p.task)
	edit(p.task)
	p.publish(p.task)
	return p.task
}

// withTimeSoFar copies a running agent's task, with the time that it has taken up to now.
func withTimeSoFar(task *sessionv1.Task) *sessionv1.Task {
	task = proto.CloneOf(task)
	task.RuntimeMs = sessionevent.Now() - task.StartTime
	task.Stats.DurationMs = task.RuntimeMs
	return task
}

func (p *progress) Appended(m *agentv1.Message, usage *agentv1.Usage) *sessionv1.Task {
	if path := p.Task().GetOutputFile(); path != "" {
		// Only outside hosts read the file, so the agent goes on without it.
		if err := appendLine(path, m); err != nil {
			p.logger.Warn("an agent's output file is incomplete", zap.Error(err))
		}
	}
	if m.Usage == nil && len(m.ToolCalls) == 0 && m.Refusal == nil {
		return nil
	}
	return p.change(func(task *sessionv1.Task) {
		task.Stats.TotalTokens, task.Stats.OutputTokens = float64(model.TotalTokens(usage)), float64(usage.GetOutputTokens())
		if m.Role == agentv1.Role_ROLE_ASSISTANT {
			task.Stats.ToolUses += int32(len(m.ToolCalls))
		}
		if m.Refusal != nil {
			task.Stats.Refusals++
		}
	})
}

func (p *progress) CallAllowed(tool, summary string) {
	summary = plaintext.ClipRunes(plaintext.Valid(summary), maxActivityRunes)
	latest := &sessionv1.Activity{Name: tool, Description: summary, At: sessionevent.Now()}
	p.change(func(task *sessionv1.Task) {
		recent := append(task.RecentActivities, latest)
		task.RecentActivities = recent[max(0, len(recent)-keptActivities):]
	})
}

func (p *progress) Waiting(reason string) {
	p.change(func(task *sessionv1.Task) { task.Waiting = state.Optional(plaintext.Valid(reason)) })
}

func appendLine(path string, message *agentv1.Message) error {
	line, err := protojson.Marshal(message)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}
