package rpc

import (
	"context"
	"iter"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// MaxPageSize is the most runs that ListRuns gives at once.
const MaxPageSize = 500

// Runs gives every run that a request matches, page after page.
func Runs(ctx context.Context, runner runnerv1.RunnerServiceClient, request *runnerv1.ListRunsRequest) iter.Seq2[*runnerv1.Run, error] {
	return func(yield func(*runnerv1.Run, error) bool) {
		if request.GetPageSize() == 0 {
			request.PageSize = MaxPageSize
		}
		for {
			page, err := runner.ListRuns(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range page.GetRuns() {
				if !yield(run, nil) {
					return
				}
			}
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return
			}
		}
	}
}
