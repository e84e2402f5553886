//go:build full

package cluster_test

import (
	"bytes"
	"log/slog"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/test/internal/site"
)

func (s *stack) temporal(t *testing.T) client.Client {
	t.Helper()
	silent := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := client.DialContext(patient(t), client.Options{HostPort: s.one("temporal").address(), Logger: silent})
	site.Must(t, err)
	t.Cleanup(temporal.Close)
	return temporal
}

// testHistories reads all that Temporal has kept of the earlier trials, with their failures.
func (s *stack) testHistories(t *testing.T) {
	// Far below one event for each agent of a job.
	const mostEvents, mostBytes = 40, 8 << 10
	ctx, temporal := patient(t), s.temporal(t)

	workflows, longest, largest := 0, 0, 0
	for request := (&workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000}); ; {
		page, err := temporal.ListWorkflow(ctx, request)
		site.Must(t, err)
		for _, listed := range page.GetExecutions() {
			var stored []byte
			events, id := 0, listed.GetExecution()
			history := temporal.GetWorkflowHistory(ctx, id.GetWorkflowId(), id.GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
			for ; history.HasNext(); events++ {
				event, err := history.Next()
				site.Must(t, err)
				stored, err = proto.MarshalOptions{}.MarshalAppend(stored, event)
				site.Must(t, err)
			}
			for _, private := range []string{promptMark, resultMark, "echo ", s.Project} {
				if bytes.Contains(stored, []byte(private)) {
					t.Fatalf("the history of %s holds %q", id.GetWorkflowId(), private)
				}
			}
			workflows, longest, largest = workflows+1, max(longest, events), max(largest, len(stored))
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.GetNextPageToken()) == 0 {
			break
		}
	}
	t.Logf("%d histories, of at most %d events and %d bytes", workflows, longest, largest)
	if workflows < concurrency || longest > mostEvents || largest > mostBytes {
		t.Errorf("want at least %d histories, of at most %d events and %d bytes", concurrency, mostEvents, mostBytes)
	}
}
