// Package settings gives sessions the settings that are in force, with each session's own mode, model and allow rules.
package settings

import (
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
)

// Reader reads the settings for any session, loaded or not. A process has one.
type Reader struct {
	Config configv1.ConfigServiceClient
	runner runnerv1.RunnerServiceClient
	// instance tells a session that another process opened from one that this process only unloaded for a while.
	instance string

	mu sync.Mutex
	// editorServers are the MCP servers that editors lend, by session. They may hold keys, so they are not stored.
	editorServers map[string][]*configv1.McpServer
}

// NewReader returns a reader for this process.
func NewReader(config configv1.ConfigServiceClient, runner runnerv1.RunnerServiceClient) *Reader {
	return &Reader{Config: config, runner: runner, instance: uuid.NewString(), editorServers: map[string][]*configv1.McpServer{}}
}

// SetEditorServers replaces the MCP servers that an editor lends a session.
func (r *Reader) SetEditorServers(sessionID string, servers []*sessionv1.McpServer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.editorServers, sessionID)
	for _, s := range servers {
		r.editorServers[sessionID] = append(r.editorServers[sessionID], &configv1.McpServer{
			Name: s.Name, Command: s.Command, Args: s.Args, Env: s.Env, Url: s.Url, Headers: s.Headers,
		})
	}
}

// Snapshot reads the settings as they are now, with the session's model and its editor's servers.
func (r *Reader) Snapshot(ctx context.Context, record store.Record) (*configv1.Snapshot, error) {
	ctx = rpc.WithPerson(ctx, record.Owner())
	got, err := r.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: record.Workspace, Model: record.Model})
	if err != nil {
		return nil, err
	}
	snapshot := got.Snapshot
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, server := range r.editorServers[record.ID] {
		if !slices.ContainsFunc(snapshot.McpServers, func(s *configv1.McpServer) bool { return s.Name == server.Name }) {
			snapshot.McpServers = append(snapshot.McpServers, server)
		}
	}
	return snapshot, nil
}

// NameOnly reports whether the model may run named workflows only. That is decided when a process opens
// the session. Another process takes the stricter of that decision and its own settings.
func (r *Reader) NameOnly(record store.Record, snapshot *configv1.Snapshot) bool {
	openedElsewhere := record.OpenedBy != r.instance
	return record.NameOnly || openedElsewhere && snapshot.GetWorkflowNameOnly()
}

// DecideNameOnly stores the answer of NameOnly as this process's decision.
func (r *Reader) DecideNameOnly(record *store.Record, snapshot *configv1.Snapshot) {
	record.NameOnly, record.OpenedBy = r.NameOnly(*record, snapshot), r.instance
}

// Gate gives the way in for the session's workflow calls.
func (r *Reader) Gate(record store.Record, snapshot *configv1.Snapshot) launch.Gate {
	return launch.Gate{
		Config: r.Config, Runner: r.runner, Workspace: record.Workspace, NameOnly: r.NameOnly(record, snapshot),
		Background: record.Mode == state.Interactive, SizeGuideline: snapshot.GetSizeGuideline(),
	}
}

// Commands gives the session's commands, and the saved workflows that they were made from.
func (r *Reader) Commands(
	ctx context.Context, record store.Record, snapshot *configv1.Snapshot,
) (*command.Table, []*configv1.Workflow, error) {
	listed, err := r.Config.ListWorkflows(ctx, &configv1.ListWorkflowsRequest{Workspace: record.Workspace})
	if err != nil {
		return nil, nil, err
	}
	return command.NewTable(snapshot, listed.Workflows, r.NameOnly(record, snapshot)), listed.Workflows, nil
}
