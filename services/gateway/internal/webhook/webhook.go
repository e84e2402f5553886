// Package webhook takes deliveries for triggers. They carry no token, so all that a stranger can spend here is bounded.
package webhook

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/plaintext"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/gateway/internal/rest"
)

const (
	// maxBytesHeld is for all bodies together. Each counts as minCharge at least, which bounds their number too.
	maxBytesHeld = 32 * triggersv1.MaxWebhookBytes
	minCharge    = 32 << 10
	readTimeout  = 10 * time.Second
)

// passedHeaders are all that the service sees of a request, besides its body.
var passedHeaders = []string{"x-hub-signature-256", "x-github-event", "webhook-id", "webhook-timestamp", "webhook-signature"}

// Handler answers below triggersv1.WebhookPrefix.
type Handler struct {
	triggers   triggersv1.TriggerServiceClient
	workspaces []string
	held       *semaphore.Weighted
}

// New takes the workspaces whose triggers may be reached.
func New(triggers triggersv1.TriggerServiceClient, workspaces []string) *Handler {
	return &Handler{triggers, workspaces, semaphore.NewWeighted(maxBytesHeld)}
}

// Owns reports whether a path is a webhook's.
func Owns(urlPath string) bool { return strings.HasPrefix(urlPath, triggersv1.WebhookPrefix) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	charge := max(r.ContentLength, minCharge)
	if r.ContentLength < 0 {
		charge = triggersv1.MaxWebhookBytes
	}
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		rest.Refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "a webhook takes POST")
	case r.ContentLength > triggersv1.MaxWebhookBytes:
		refuseSize(w)
	case !h.held.TryAcquire(charge):
		w.Header().Set("Retry-After", "10")
		rest.Refuse(w, http.StatusTooManyRequests, "resource_exhausted", "too many deliveries are arriving at once")
	default:
		defer h.held.Release(charge)
		h.deliver(w, r)
	}
}

func (h *Handler) deliver(w http.ResponseWriter, r *http.Request) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(readTimeout)) // both versions of HTTP support it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, triggersv1.MaxWebhookBytes))
	if _, overLimit := errors.AsType[*http.MaxBytesError](err); overLimit {
		refuseSize(w)
		return
	} else if err != nil {
		rest.Refuse(w, http.StatusBadRequest, "invalid_argument", "the body was cut short")
		return
	}
	_ = connection.SetReadDeadline(time.Time{})

	request := &triggersv1.DeliverWebhookRequest{
		TriggerId: plaintext.Valid(strings.Trim(strings.TrimPrefix(r.URL.Path, triggersv1.WebhookPrefix), "/")),
		Headers:   map[string][]byte{}, Body: body, Workspaces: h.workspaces,
	}
	for _, name := range passedHeaders {
		request.Headers[name] = []byte(r.Header.Get(name))
	}
	answer, err := h.triggers.DeliverWebhook(r.Context(), request)
	switch status.Code(err) {
	case codes.OK:
		rest.WriteJSON(w, http.StatusAccepted, map[string]string{"outcome": answer.GetOutcome()})
	case codes.ResourceExhausted:
		w.Header().Set("Retry-After", "60")
		rest.WriteError(w, err)
	case codes.InvalidArgument, codes.NotFound, codes.PermissionDenied, codes.FailedPrecondition:
		rest.WriteError(w, err)
	default:
		// The cause may name the server's other machines.
		rest.WriteError(w, status.Error(codes.Unavailable, "the delivery was not stored; send it again"))
	}
}

func refuseSize(w http.ResponseWriter) {
	message := fmt.Sprintf("a delivery's body is limited to %d MiB", triggersv1.MaxWebhookBytes>>20)
	rest.Refuse(w, http.StatusRequestEntityTooLarge, "body_too_large", message)
}
