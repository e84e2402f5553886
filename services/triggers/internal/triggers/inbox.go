package triggers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/signature"
	"github.com/skein/skein/services/triggers/internal/store"
)

const (
	defaultRateLimit = 30
	// maxOpenFirings bounds the bodies that pile up while a trigger is blocked, or the runner is away.
	maxOpenFirings = 100
)

// Inbox stores a firing for each new delivery of a webhook.
type Inbox struct {
	Store      *store.Store
	Dispatcher *Dispatcher
}

// Deliver returns once the firing is stored, and says what became of the delivery.
func (in Inbox) Deliver(ctx context.Context, req *triggersv1.DeliverWebhookRequest) (outcome string, err error) {
	t, err := in.Store.ByID(ctx, req.GetTriggerId())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	if t.Spec().GetWebhook() == nil || !slices.Contains(req.GetWorkspaces(), t.GetTrigger().GetWorkspace()) {
		return "", errorf(ErrNotFound, "there is no such webhook")
	}
	header := http.Header{}
	for name, value := range req.GetHeaders() {
		header.Set(name, string(value))
	}
	delivery, err := signature.Verify(header, t.GetSecret(), req.GetBody())
	if err != nil {
		return "", err
	}
	// GitHub sends this one when the webhook is set up.
	if header.Get("X-GitHub-Event") == "ping" {
		return "ping", nil
	}
	args, err := argsOf(req.GetBody())
	if err != nil {
		return "", err
	}
	err = in.Store.Change(ctx, t.ID(), func(c *store.Change) (err error) {
		outcome, err = admit(c, "delivery-"+delivery[:32], args, time.Now())
		return err
	})
	in.Dispatcher.Wake(t.ID())
	return outcome, err
}

func argsOf(body []byte) (string, error) {
	// GitHub's default is a form, whose one field holds the JSON.
	if bytes.HasPrefix(body, []byte("payload=")) {
		form, _ := url.ParseQuery(string(body)) // what is not JSON is refused below
		body = []byte(form.Get("payload"))
	}
	if len(body) > 0 && (!json.Valid(body) || !utf8.Valid(body)) {
		return "", errorf(ErrInvalid, "the body must be JSON in UTF-8, or empty")
	}
	return string(body), nil
}

// admit counts in the store, so the limits hold over all replicas. Only signed deliveries reach it, so a stranger cannot use them up.
func admit(c *store.Change, id, args string, now time.Time) (outcome string, err error) {
	if repeated, err := c.HasFiring(id); repeated || err != nil {
		return "duplicate", err
	}
	// Another replica's clock may be ahead.
	recent, err := c.FiringsBetween(now.Add(-time.Minute), now.Add(time.Minute))
	if err != nil {
		return "", err
	}
	open, err := c.OpenFirings()
	switch limit := cmp.Or(int(c.Spec().GetWebhook().GetRateLimit()), defaultRateLimit); {
	case err != nil:
		return "", err
	case c.GetTrigger().GetPaused():
		return "", errorf(ErrRefused, "the trigger is paused")
	case recent >= limit:
		return "", errorf(ErrTooMany, "the trigger takes %d deliveries a minute", limit)
	case open >= maxOpenFirings:
		return "", errorf(ErrTooMany, "%d deliveries are waiting for their runs to start", open)
	}
	firing := &triggersv1.Firing{Id: id, Time: timestamppb.New(now), Cause: triggersv1.Cause_CAUSE_WEBHOOK, State: waiting}
	return "accepted", c.AddFiring(&triggersv1.StoredFiring{Firing: firing, ArgsJson: &args})
}
