package runs

import (
	"context"
	"errors"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// findOutsideChanges looks for the files that someone other than the run has changed, and decides whether to ask about them.
func (p *preparation) findOutsideChanges(ctx context.Context, store *journal.Store, recorded *journalv1.Definition) error {
	files := &p.History.Files
	for record := range files.Unscanned {
		transcript, err := store.Transcript(ctx, p.Run.GetId(), record)
		if err != nil {
			return err
		}
		filewatch.RecoverSpans(p.History, record, transcript)
	}
	p.Project = filewatch.NewProject(p.Run.Folder(), p.Home)
	scan, unknown := p.Project.Resume(ctx, p.History)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if unknown != nil {
		p.notice(true, "Any file may have changed, since they cannot be compared: %v", unknown)
	}
	environment := filewatch.NewEnvironment(p.Run.Folder(), p.Snapshot.GetCommandEnv(), p.History)
	p.Resume.Environment, p.Resume.ChangedEnvironment = environment.Compare(p.History)
	if scan != nil {
		p.Resume.Scan = scan
		p.History.Apply(&journalv1.Entry{Kind: &journalv1.Entry_FileScan{FileScan: scan}})
	}

	own := p.ownFiles(recorded)
	p.Resume.ChangedFiles = slices.DeleteFunc(files.Outside(), func(file string) bool {
		return own[fspath.Real(fspath.Abs(p.Run.Folder(), file))]
	})
	if p.History.MustAsk(p.Resume) {
		p.outsideChanges = p.Resume.ChangedFiles
	}
	return nil
}

// ownFiles are the run's scripts and agent types, wherever they lie. What a change to them affects shows in the calls' keys.
func (p *preparation) ownFiles(recorded *journalv1.Definition) map[string]bool {
	paths := []string{recorded.GetPath(), p.Definition.GetPath()}
	for _, input := range p.History.Inputs() {
		paths = append(paths, input.GetFile())
	}
	for _, kind := range p.Snapshot.GetAgentTypes() {
		if p.History.Inputs()[resume.InputID{AgentType: kind.GetName()}] != nil {
			paths = append(paths, kind.GetPath())
		}
	}
	own := map[string]bool{}
	for _, path := range paths {
		if path != "" {
			own[fspath.Real(fspath.Abs(p.Run.Folder(), path))] = true
		}
	}
	return own
}

func errOutsideChanges(files []string) error {
	const named, listed = 10, 1000
	return &Error{
		Kind:    Refused,
		Message: "files were changed outside the run, so its results may be stale: " + plaintext.List(files, named),
		Detail:  &runnerv1.OutsideChanges{Files: files[:min(len(files), listed)]},
	}
}

// pauseForChanges leaves a run paused with the question that its recovery came upon, if err is that question.
func (r *Recovery) pauseForChanges(ctx context.Context, id string, err error) error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	changes, ok := refusal.Detail.(*runnerv1.OutsideChanges)
	if !ok {
		return err
	}
	_, err = r.controller.amend(ctx, id, ownership.Holder{}, func(run *runnerv1.Run, _ *journal.Writer) error {
		if run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
			return errEnded
		}
		run.Status, run.OutsideChanges = runnerv1.RunStatus_RUN_STATUS_PAUSED, changes
		run.Error = refusal.Message + "; a resume can recheck those results, or keep them"
		return nil
	})
	return err
}
