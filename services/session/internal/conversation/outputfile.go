package conversation

import (
	"errors"
	"os"
	"path/filepath"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

func (m *Manager) outputFolder(sessionID string) string {
	return filepath.Join(m.Home, "sessions", sessionID)
}

// outputFile names the file for a subagent's messages. Replicas have none: one could not erase another's.
func (m *Manager) outputFile(sessionID, taskID string) string {
	if m.Store.Postgres() {
		return ""
	}
	return filepath.Join(m.outputFolder(sessionID), taskID+".jsonl")
}

// output keeps a message for hosts that read the file. Nothing of Skein's does, so the agent goes on without it.
func (a *subagent) output(message *agentv1.Message) {
	if path := a.snapshot().GetOutputFile(); path != "" {
		if err := appendLine(path, message); err != nil {
			a.host.session.manager.Log.Warn("an agent's output file is incomplete", zap.String("session", a.host.session.id), zap.Error(err))
		}
	}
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
