package hooks

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// transcript is one agent's conversation as files that hooks can read: one for each product's format, made when
// a hook of that product is first about to run.
type transcript struct {
	// backgroundReaders counts the hooks that may read the files after their event has passed.
	backgroundReaders atomic.Int32

	mu sync.Mutex
	// folder is empty until the first file is written.
	folder string
	files  map[configv1.Dialect]progress
}

// progress is how much of a conversation a file holds.
type progress struct {
	messages int
	last     *agentv1.Message
}

// continuesIn is false once a summary has replaced what the file holds.
func (p progress) continuesIn(messages []*agentv1.Message) bool {
	if p.messages == 0 || p.messages > len(messages) {
		return false
	}
	now := messages[p.messages-1]
	return now.Role == p.last.Role && now.ToolCallId == p.last.ToolCallId && proto.Equal(now.Time, p.last.Time)
}

// update appends the messages that are new to a product's file, and gives its path.
func (t *transcript) update(dialect configv1.Dialect, caller Caller, isSubagent bool) (path string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.folder == "" {
		if t.folder, err = caller.Env.Launcher.PrivateFolder("hooks", caller.AgentID); err != nil {
			return "", err
		}
		t.files = map[configv1.Dialect]progress{}
	}
	var messages []*agentv1.Message
	if caller.Messages != nil {
		if messages, err = caller.Messages(); err != nil {
			return "", err
		}
	}
	messages = slices.DeleteFunc(slices.Clone(messages), isBookkeeping)

	written, flags := t.files[dialect], os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if !written.continuesIn(messages) {
		written, flags = progress{}, flags|os.O_TRUNC
	}
	delete(t.files, dialect) // after a failed write, the next one starts over
	path = filepath.Join(t.folder, strings.ToLower(dialect.String())+".jsonl")
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return "", err
	}
	lines := bufio.NewWriter(file)
	encoder := json.NewEncoder(lines)
	encoder.SetEscapeHTML(false)
	for _, m := range messages[written.messages:] {
		err = errors.Join(err, encoder.Encode(transcriptLine(dialect, caller, isSubagent, written.messages, m)))
		written = progress{written.messages + 1, m}
	}
	if err := errors.Join(err, lines.Flush(), file.Close()); err != nil {
		return "", err
	}
	t.files[dialect] = written
	return path, nil
}

// isBookkeeping is true for a message that no model is shown.
func isBookkeeping(m *agentv1.Message) bool {
	return m.Role == agentv1.Role_ROLE_TOOL_START || m.Role == agentv1.Role_ROLE_NOTE && m.Usage != nil
}

func (t *transcript) remove() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.folder != "" {
		_ = os.RemoveAll(t.folder) // what stays goes with the launcher's folder
	}
}
