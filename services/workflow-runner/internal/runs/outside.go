package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// How many files a message names, and how many its detail lists.
const namedFiles, listedFiles = 10, 1000

// findOutsideChanges looks for the files that someone other than the run has changed, and decides whether to ask about them.
func (p *preparation) findOutsideChanges(ctx context.Context, store *journal.Store, recorded *journalv1.Definition) error {
	files := &p.History.Files
	for record := range files.Unscanned {
		transcript, err := store.Transcripts.Get(ctx, p.Run.GetId(), record)
		if err != nil {
			return err
		}
		filewatch.RecoverSpans(p.History, record, transcript)
	}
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
	gitParts, others := p.History.SplitGitParts(p.Resume.ChangedEnvironment)
	p.Resume.ChangedFiles, p.Resume.ChangedEnvironment = append(p.Resume.ChangedFiles, gitParts...), others
	if p.History.MustAsk(p.Resume) {
		p.outsideChanges = p.Resume.ChangedFiles
	}
	p.Resume.ChangedFiles = slices.Concat(p.Resume.ChangedFiles, p.Project.LinksTo(p.Resume.ChangedFiles, files.Read))
	if p.appliedNote = p.describeApplied(); p.appliedNote != "" && !p.Resume.Keep && !p.Resume.FreshAll {
		p.notice(true, "%s", p.appliedNote)
	}
	return nil
}

// describeApplied explains the changed files that a person would take for the run's own: those that an apply wrote.
func (p *preparation) describeApplied() string {
	files := worktree.NewSet(p.Home, p.Run.Folder(), p.Run.GetId()).AppliedFiles()
	if len(p.outsideChanges) > 0 {
		files = slices.DeleteFunc(files, func(file string) bool { return !slices.Contains(p.outsideChanges, file) })
	}
	if len(files) == 0 {
		return ""
	}
	const format = "Applying this run's changes changed %s in the checkout. A recheck asks again where an agent read the earlier text; " +
		"keeping the results does not."
	return fmt.Sprintf(format, plaintext.List(files, namedFiles))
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

func errOutsideChanges(files []string, note string) error {
	return &Error{
		Kind:    Refused,
		Message: "files were changed outside the run, so its results may be stale: " + plaintext.List(files, namedFiles),
		Detail:  &runnerv1.OutsideChanges{Files: files[:min(len(files), listedFiles)], Note: note},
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
