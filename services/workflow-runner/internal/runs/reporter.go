package runs

import (
	"cmp"
	"context"
	"io"

	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/gitrepo"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/report"
)

// Reporter gathers what a run found, changed and spent.
type Reporter struct {
	Reader  *Reader
	Changes *Changes
}

// Findings gives the list in a run's result.
func (r Reporter) Findings(ctx context.Context, id, path string) (*findings.List, error) {
	values, err := r.Reader.Run(ctx, &runnerv1.GetRunRequest{Id: id})
	if err != nil {
		return nil, err
	}
	return findings.Read(values.GetRun(), values.GetResultJson(), path), nil
}

// Write writes a run's report.
func (r Reporter) Write(ctx context.Context, req *runnerv1.ReadReportRequest, file io.Writer) error {
	if mediaType, _ := runnerv1.ReportFile(req.GetFormat()); mediaType == "" {
		return Invalid.errorf("the format is markdown, html or sarif, not %q", req.GetFormat())
	}
	gathered, err := r.gather(ctx, req)
	switch {
	case err != nil:
		return err
	case req.GetFormat() == "html":
		return gathered.HTML(file)
	case req.GetFormat() == "sarif":
		return gathered.SARIF(file)
	default:
		return gathered.Markdown(file)
	}
}

func (r Reporter) gather(ctx context.Context, req *runnerv1.ReadReportRequest) (*report.Report, error) {
	values, err := r.Reader.Run(ctx, &runnerv1.GetRunRequest{Id: req.GetId()})
	if err != nil {
		return nil, err
	}
	run := values.GetRun()
	list := findings.Read(run, values.GetResultJson(), req.GetFindings())
	completed := run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED
	if completed && req.GetFindings() != "" && list.GetMissing() != "" {
		return nil, Invalid.errorf("%v", findings.Missing(list))
	}
	view, err := r.Reader.View(ctx, run.GetId(), run.GetAttempt())
	if err != nil {
		return nil, err
	}
	gathered := &report.Report{
		Run: run, ResultJSON: values.GetResultJson(), List: list, Calls: view.GetCalls(),
		Repository: cmp.Or(gitrepo.Top(run.GetWorkspace()), run.GetWorkspace()),
		EachTranscript: func(visit func(*runnerv1.ReadCallsResponse) error) error {
			return r.Reader.Calls(ctx, &runnerv1.ReadCallsRequest{Id: run.GetId(), InParts: true}, visit)
		},
	}
	// Changes are read from the project, which may have moved. The rest of the report is worth having without them.
	if gathered.Changes, err = r.changes(ctx, run.GetId(), req.GetFormat() == "html"); err != nil {
		gathered.ChangesError = messageOf(err)
	}
	return gathered, nil
}

func (r Reporter) changes(ctx context.Context, id string, patches bool) ([]*changesv1.Change, error) {
	handler, err := r.Changes.Of(ctx, id)
	if err != nil {
		return nil, err
	}
	listed, err := handler.Get(ctx, &changesv1.GetChangesRequest{Patches: patches})
	return listed.GetChanges(), err
}
