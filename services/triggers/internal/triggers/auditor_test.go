package triggers

import (
	"context"
	"errors"
	"slices"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/internal/dbtest"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

type flakyRunner struct {
	runnerv1.RunnerServiceClient
	outage   error
	recorded []string
}

func (r *flakyRunner) RecordAudit(
	_ context.Context, req *runnerv1.RecordAuditRequest, _ ...grpc.CallOption,
) (*runnerv1.RecordAuditResponse, error) {
	if r.outage == nil {
		r.recorded = append(r.recorded, req.GetEntry().GetAction())
	}
	return &runnerv1.RecordAuditResponse{}, r.outage
}

func TestAnAuditEntryOutlastsAnOutageOfTheRunner(t *testing.T) {
	ctx := t.Context()
	tables, err := store.Open(ctx, dbtest.SQLite(t)())
	must(t, err)
	trigger := store.Trigger{StoredTrigger: &triggersv1.StoredTrigger{Trigger: &triggersv1.Trigger{Id: "trg_1"}}}
	must(t, tables.Add(ctx, trigger, auditEntry(ctx, "trigger.create", trigger)))

	runner := &flakyRunner{outage: errors.New("down")}
	auditor := Auditor{Store: tables, Runner: runner, Log: zap.NewNop()}
	auditor.Send(ctx)
	runner.outage = nil
	auditor.Send(ctx)
	auditor.Send(ctx)
	if !slices.Equal(runner.recorded, []string{"trigger.create"}) {
		t.Errorf("the runner got %q", runner.recorded)
	}
}
