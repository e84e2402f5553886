package notices

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skein/skein/pkg/findings"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

// Outbox stores notices until they are delivered. It keeps a destination's name, and none of its secrets.
type Outbox struct {
	store     *store.Store
	config    configv1.ConfigServiceClient
	runner    runnerv1.RunnerServiceClient
	publicURL string
	// added wakes this process's sender.
	added chan struct{}
}

// NewOutbox takes the address that links start with, which may be empty for no links.
func NewOutbox(s *store.Store, config configv1.ConfigServiceClient, runner runnerv1.RunnerServiceClient, publicURL string) *Outbox {
	return &Outbox{store: s, config: config, runner: runner, publicURL: publicURL, added: make(chan struct{}, 1)}
}

// Add stores a notice for each destination that wants the event. Adding an event twice does no harm.
func (o *Outbox) Add(ctx context.Context, events ...Event) error {
	if len(events) == 0 {
		return nil
	}
	settings, err := o.settings(ctx)
	if err != nil {
		return err
	}
	for _, e := range events {
		if !slices.ContainsFunc(settings.GetDestinations(), e.isFor) || o.isOfImport(ctx, e) {
			continue
		}
		e.data.Findings = o.countFindings(ctx, e)
		for _, to := range settings.GetDestinations() {
			if !e.isFor(to) {
				continue
			}
			notice := store.Notice{ID: e.id(), Destination: to.GetName(), Created: time.Now(), Body: e.body(o.publicURL)}
			if err := o.store.AddNotice(ctx, notice, !e.silent); err != nil {
				return fmt.Errorf("store a notice: %w", err)
			}
			o.wake()
		}
	}
	return nil
}

// isOfImport reports whether an event happened on another machine: its run was imported, and has not been resumed or cancelled since.
func (o *Outbox) isOfImport(ctx context.Context, e Event) bool {
	if e.data.RunID == "" {
		return false
	}
	// In doubt, a notice too many is better than one too few.
	last, _ := o.runner.ListAudit(ctx, &auditv1.ListAuditRequest{Run: e.data.RunID, Action: "run", PageSize: 1})
	return len(last.GetEntries()) > 0 && last.GetEntries()[0].GetAction() == "run.import"
}

// countFindings gives such words as "3 findings: 1 high, 2 low", or none for a workflow that reports no findings.
func (o *Outbox) countFindings(ctx context.Context, e Event) string {
	if e.name != "completed" {
		return ""
	}
	list, err := o.runner.GetFindings(ctx, &runnerv1.GetFindingsRequest{Id: e.data.RunID})
	// A bare "completed" would be taken for a run that found nothing. The paths stay out, as a model may have named them.
	switch {
	case err != nil:
		return "Its findings could not be read"
	case list.GetMissing() == "":
		return findings.Summary(list)
	case list.GetPath() != findings.DefaultPath || len(list.GetOtherPaths()) > 0:
		return "Its findings were not counted: the result has no list where one was expected"
	}
	return ""
}

func (o *Outbox) settings(ctx context.Context) (*configv1.GetNoticeDestinationsResponse, error) {
	settings, err := o.config.GetNoticeDestinations(ctx, &configv1.GetNoticeDestinationsRequest{})
	if err != nil {
		return nil, fmt.Errorf("read skein.notices: %w", err)
	}
	return settings, nil
}

func (o *Outbox) wake() {
	select {
	case o.added <- struct{}{}:
	default:
	}
}
