package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/fspath"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cmdline"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
)

// The last scan may take this long. After Ctrl-C or a cancellation it is cut short, and the next resume makes up for it.
const (
	lastScanTimeout    = time.Minute
	hurriedScanTimeout = 300 * time.Millisecond
)

// project keeps an eye on the workspace: that it is still there, and who changes which of its files.
// Its methods are called without mu.
type project struct {
	*core
	watcher     *filewatch.Watcher
	environment *filewatch.Environment
	// folder is the workspace as the attempt found it.
	folder fs.FileInfo
}

func newProject(c *core) *project {
	known := c.setup.Project
	if known == nil {
		known = filewatch.NewProject(c.workspace(), c.setup.Home)
	}
	folder, _ := os.Stat(c.workspace()) // if it is gone already, present says so
	return &project{
		core: c, folder: folder, watcher: filewatch.New(known, c.setup.History.Files.Read, c.journal),
		environment: filewatch.NewEnvironment(c.workspace(), c.setup.Snapshot.GetCommandEnv(), c.setup.History),
	}
}

// present pauses the run if the workspace was moved or deleted, since a model would take the errors for its answer.
// It fails with agent.ErrHalted.
func (p *project) present() error {
	if now, err := os.Stat(p.workspace()); err == nil && os.SameFile(now, p.folder) {
		return nil
	}
	const cause = "the project's folder %s was moved or deleted; put it back and resume, or resume the run in its new folder"
	p.end(ending{status: statusPaused, cause: fmt.Sprintf(cause, p.workspace())})
	return agent.ErrHalted
}

// inCheckout reports whether an action works on the workspace, and not in a worktree.
func (p *project) inCheckout(action *agentv1.Action) bool {
	return action.GetRoot() == "" || action.GetRoot() == p.workspace()
}

// before is called once an action is granted, and may scan the files.
func (p *project) before(ctx context.Context, action *agentv1.Action, grant agent.Grant) error {
	switch err := p.present(); {
	case err != nil, grant.Refusal != nil:
		return err
	case !p.inCheckout(action) && grant.Writes && action.GetKind() == agentv1.ActionKind_ACTION_KIND_COMMAND:
		// What a test prints in a worktree cannot be rechecked, so a resume has to know whether the checkout has moved on.
		return p.watcher.Baseline(ctx)
	case !p.inCheckout(action):
		return nil
	case grant.Writes && len(p.pathsWritten(action)) == 0:
		return p.watcher.Prepare(ctx)
	case grant.Writes:
		return nil
	}
	if p.runsConfinedProgram(action) {
		p.watcher.ReadAnything()
	}
	p.watcher.Read(filewatch.PathsRead(action))
	if filewatch.FindsFiles(action) && !p.setup.DryRun {
		p.watcher.Survey()
	}
	return nil
}

// runsConfinedProgram reports a command such as `npm test`, which only the sandbox keeps from writing. It may open any file.
func (c *core) runsConfinedProgram(action *agentv1.Action) bool {
	const unconfined = agentv1.Confinement_CONFINEMENT_UNSPECIFIED
	if action.GetConfinement() == unconfined {
		return false
	}
	outside := proto.CloneOf(action)
	outside.Confinement = unconfined
	return c.policy.Decide(outside).Writes
}

func (p *project) holdsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && fspath.Inside(p.workspace(), path)
}

// noteInputs adds to a started call's record what an action takes from outside the project's files.
func (p *project) noteInputs(c *call, action *agentv1.Action, grant agent.Grant) {
	inputs := cmdline.InputsOf(action.GetCommand())
	if grant.Writes && p.inCheckout(action) { // scans cover what a read-only command names
		inputs.Environment = append(inputs.Environment, filewatch.FilesElsewhere(action, p.workspace())...)
	}
	if p.inCheckout(action) {
		inputs.Environment = append(inputs.Environment, filewatch.GitPartsRead(action, inputs, p.workspace())...)
	}
	p.environment.Note(inputs.Environment, p.journal)
	p.mu.Lock()
	defer p.mu.Unlock()
	record, changed := c.record, false
	for _, name := range inputs.Environment {
		if !slices.Contains(record.GetEnvironment(), name) {
			record.Environment, changed = append(record.Environment, name), true
		}
	}
	if inputs.AnyFile && grant.Writes && !record.GetUncheckedProgram() {
		record.UncheckedProgram, changed = true, true
	}
	if changed {
		p.calls.ledger.Save(record)
	}
}

// newWrite follows before. It is nil for an action that leaves the checkout alone.
func (p *project) newWrite(c *call, action *agentv1.Action, grant agent.Grant, remoteHeartbeat time.Duration) *filewatch.Write {
	if filewatch.FindsFiles(action) && grant.Refusal == nil {
		p.noteInputs(c, action, grant)
	}
	if !grant.Writes || grant.Refusal != nil || !p.inCheckout(action) {
		return nil
	}
	// A folder or a path elsewhere is more likely where its output goes.
	inputs := slices.DeleteFunc(slices.Clone(filewatch.PathsOf(action)), func(path string) bool { return !p.holdsFile(path) })
	return p.watcher.NewWrite(filewatch.Intent{
		Record: c.record.GetId(), Paths: p.pathsWritten(action), Inputs: inputs, RemoteHeartbeat: remoteHeartbeat,
		AfterCommand: func(span *journalv1.WriteSpan) {
			p.environment.Renew(span, slices.Contains(cmdline.InputsOf(action.GetCommand()).Environment, "git"), p.journal)
		},
	})
}

// mayStart is the last step before a command's process starts, so no wait for a slot or a sandbox lies in its span.
func (p *project) mayStart(ctx context.Context, write *filewatch.Write) error {
	if err := write.Begin(ctx); err != nil || p.setup.CheckLease == nil {
		return err
	}
	return p.setup.CheckLease(ctx)
}

// pathsWritten is empty for a write that may change any file. An edit may, if hooks run around it.
func (p *project) pathsWritten(action *agentv1.Action) []string {
	if action.GetKind() != agentv1.ActionKind_ACTION_KIND_EDIT || len(p.setup.Snapshot.GetHooks()) > 0 {
		return nil
	}
	return action.GetPaths()
}

// close records the files as the attempt leaves them.
func (p *project) close() {
	defer p.watcher.Release()
	p.mu.Lock()
	timeout := lastScanTimeout
	if status := p.life.ending.status; status == statusInterrupted || status == statusCancelled {
		timeout = hurriedScanTimeout
	}
	p.mu.Unlock()
	if !fspath.Exists(p.workspace()) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := p.watcher.Close(ctx); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.tally.warn("A resume will not be able to tell which files others have changed: " + err.Error())
	}
}
