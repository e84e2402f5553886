package runcmd

import (
	"context"
	"fmt"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// runWithResult reads a run, and its result as JSON. A large one comes in parts, since gRPC would hold several copies of it whole.
func (c *client) runWithResult(ctx context.Context, id string) (*runnerv1.GetRunResponse, []byte, error) {
	first, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id, ResultOffset: new(int64(0))})
	if first.GetResultSize() == 0 {
		return first, []byte(first.GetResultJson()), err
	}
	result := append(make([]byte, 0, first.GetResultSize()), first.GetResultPart()...)
	for int64(len(result)) < first.GetResultSize() {
		next, err := c.GetRun(ctx, &runnerv1.GetRunRequest{Id: id, ResultOffset: new(int64(len(result)))})
		if err != nil {
			return nil, nil, err
		}
		if next.GetRun().GetAttempt() != first.GetRun().GetAttempt() || len(next.GetResultPart()) == 0 {
			return nil, nil, fmt.Errorf("run %s was resumed while its result was being read", id)
		}
		result = append(result, next.GetResultPart()...)
	}
	return first, result, nil
}
