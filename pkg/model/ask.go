package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// maxAdaptations bounds an endpoint whose complaints contradict each other.
const maxAdaptations = 10

// Ask returns the model's next turn, retrying for as long as that can help.
// Its errors are *Rejection, *Outage, ErrHalted, ctx's and r.Admit's.
func (c *Conversation) Ask(ctx context.Context, r *Request) (Turn, error) {
	turn, _, err := c.ask(ctx, r)
	return turn, err
}

// ask has the fallback answer for a model that the endpoint lacks.
func (c *Conversation) ask(ctx context.Context, r *Request) (turn Turn, reply *wire.Draft, err error) {
	asked := c.client
	if asked.serving() == asked {
		turn, reply, err = (&tries{Conversation: c, request: r}).run(ctx)
		if outage, ok := errors.AsType[*Outage](err); !ok || outage.Kind != UnknownModel || asked.fallback == nil {
			return turn, reply, err
		}
		asked.learned.missing.Store(true)
	}
	*c = Conversation{client: asked.fallback}
	turn, reply, err = (&tries{Conversation: c, request: r, usage: turn.Usage}).run(ctx)
	replaced := asked.once(fmt.Sprintf("the endpoint has no model %q, so %s is used", asked.ID(), c.client.ID()))
	turn.Warning = joinWarnings(replaced, turn.Warning)
	return turn, reply, err
}

func joinWarnings(warnings ...string) string {
	return strings.Join(slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" }), "; ")
}

// tries is one request on its way to an answer.
type tries struct {
	*Conversation
	request *Request
	usage   *agentv1.Usage
	warming *warming
	// sent is the last try, and size its body without the options.
	sent envelope
	size int64

	// adapted is the protocol to try next, once a rejection has suggested one. With passing, it is not worth remembering.
	adapted     wire.Protocol
	passing     bool
	adaptations int
	renewedKey  bool
	// lackedStopReason is set once a reply has been dropped for want of a stop reason.
	lackedStopReason bool
}

func (t *tries) run(ctx context.Context) (Turn, *wire.Draft, error) {
	client := t.client
	if client.unusable != nil {
		return Turn{}, nil, client.unusable
	}
	err := t.awaitWarming(ctx)
	defer t.warming.finish(false)
	retries := retries{client: client}
	for err == nil {
		var reply *wire.Draft
		if reply, err = t.try(ctx); err == nil {
			return t.conclude(reply), reply, nil
		}
		failed, ok := errors.AsType[*wire.Fault](err)
		if !ok {
			break
		}
		if reply != nil && reply.Size > 0 {
			t.request.observe(Activity{Text: "retrying", Discard: true})
		}
		switch {
		case failed.Kind == wire.Rejected && client.learned.learnToolLimit(failed, len(t.request.Tools)):
			err = &Rejection{Reason: client.describe(failed), TooManyTools: true}
		case t.mend(failed):
			err = nil
		default:
			err = retries.wait(ctx, t.request, failed)
		}
	}
	return Turn{Usage: t.usage}, nil, err
}

// awaitWarming applies to a conversation's first request. The later ones follow their own.
func (t *tries) awaitWarming(ctx context.Context) (err error) {
	if t.asked || len(t.request.Messages) == 0 {
		return nil
	}
	t.asked = true
	protocol := t.client.protocol()
	preamble := t.encode(t.request, protocol)[0]
	keys := prefixKeys(preamble, t.messages[0].JSON, protocol.Traits().CachesAtMarks)
	t.warming, err = t.client.learned.prefixes.enter(ctx, t.request, keys, t.client.pool.Patience.Warming)
	return err
}

// try sends the request once. Its error is a *wire.Fault, unless it ends the request.
func (t *tries) try(ctx context.Context) (*wire.Draft, error) {
	client, r := t.client, t.request
	if err := client.limiter.acquire(ctx, r); err != nil {
		return nil, err
	}
	defer client.limiter.release()
	if err := t.prepare(ctx); err != nil {
		return nil, err
	}
	select {
	case <-r.Halt:
		return nil, ErrHalted
	default:
	}
	if r.Admit != nil {
		if err := r.Admit(ctx); err != nil {
			return nil, err
		}
	}

	r.observe(Activity{Text: wire.Thinking})
	measured := telemetry.StartRequest(ctx, client.config)
	reply, err := client.send(ctx, r, t.sent)
	if err == nil {
		err = t.checkStopReason(reply)
	}
	var used *agentv1.Usage
	if reply != nil && (err == nil || reply.Started || reply.Usage.Input > 0) {
		used = bill(reply, t.size, client.config.GetPrice())
		t.usage = AddUsage(t.usage, used)
	}
	measured.End(outcomeOf(err), used)
	if r.Spent != nil {
		r.Spent(used)
	}
	return reply, err
}

// checkStopReason refuses text that ends in [DONE] with no stop reason: gateways close a stream so when their
// upstream dies. A few servers never give a reason, which shows when the second try has none either.
func (t *tries) checkStopReason(reply *wire.Draft) error {
	learned := t.client.learned
	switch {
	case len(reply.Calls) > 0: // half a call is not valid JSON, and the model is told so
	case reply.Ending != wire.Unfinished:
		learned.givesStopReasons.Store(true)
	case learned.givesStopReasons.Load(), !learned.omitsStopReasons.Load() && !t.lackedStopReason:
		t.lackedStopReason = true
		return &wire.Fault{Kind: wire.Unavailable, Message: "the response ended with no stop reason"}
	default:
		learned.omitsStopReasons.Store(true)
	}
	return nil
}

func (t *tries) prepare(ctx context.Context) error {
	client, protocol := t.client, t.adapted
	if protocol == nil {
		protocol = client.protocol() // another agent may have learned something during a wait
	}
	body := t.encode(t.request, protocol)
	t.size, t.sent = body.Size(), envelope{
		route: client.route(protocol), body: append(body, closing(protocol.Options(client.call(t.request)))),
		begun: func() { t.warming.finish(true) },
	}
	if client.keys == nil {
		return nil
	}
	var err error
	if t.sent.key, err = client.keys.get(ctx); err != nil && ctx.Err() == nil {
		return &Outage{BadKey, fmt.Sprintf("the key command for %s failed: %v", client, err)}
	}
	return err
}

// mend changes the request as a fault suggests, and reports whether it is worth sending again at once.
func (t *tries) mend(f *wire.Fault) bool {
	client, protocol := t.client, t.sent.route.protocol
	if f.Kind == wire.BadKey && client.keys != nil && !t.renewedKey {
		client.keys.discard(t.sent.key)
		t.renewedKey = true
		return true
	}
	rejected := f.Kind == wire.Rejected
	if rejected && t.dropRefused(f) {
		return true
	}
	// A model that is only on the other protocol may be reported as unknown, or as having no tools.
	if t.adaptations >= maxAdaptations || !rejected && f.Kind != wire.UnknownModel && f.Kind != wire.NoTools {
		return false
	}
	adapted, lasting := client.otherProtocol(protocol, f), true
	if adapted == nil && rejected && f.Body() != "" {
		adapted, lasting = protocol.Adapt(f, client.call(t.request))
	}
	if adapted == nil || adapted == protocol {
		return false
	}
	t.adapted, t.passing, t.adaptations = adapted, t.passing || !lasting, t.adaptations+1
	return true
}

func (t *tries) conclude(reply *wire.Draft) Turn {
	client := t.client
	t.warming.finish(true)
	if t.adapted != nil && !t.passing {
		client.learned.protocol.Store(new(t.adapted))
	}
	message := t.accept(reply)
	message.Usage = t.usage
	return Turn{Message: message, Usage: t.usage, Warning: joinWarnings(t.effortWarning(), t.calibrate(t.size, reply.Usage.Input))}
}

func (t *tries) effortWarning() string {
	call := t.client.call(t.request)
	if call.Effort == "" {
		return ""
	}
	switch given := t.sent.route.protocol.Effort(call); given {
	case call.Effort:
		return ""
	case "":
		return t.client.once(fmt.Sprintf("%s does not take the effort %q, so it ran with its own default", t.client, call.Effort))
	default:
		return t.client.once(fmt.Sprintf("%s does not take the effort %q, so it ran with %q", t.client, call.Effort, given))
	}
}

// send tells the limiter how the exchange went. Its error is a *wire.Fault, or ctx's.
func (c *Client) send(ctx context.Context, r *Request, e envelope) (*wire.Draft, error) {
	sent := time.Now()
	reply, failed := c.exchange(ctx, r, e)
	switch {
	case failed == nil:
		c.limiter.succeeded()
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case failed.Kind == wire.Throttled || failed.Kind == wire.OverQuota:
		c.limiter.throttled(sent)
	}
	// The hold starts before this request gives up its place to the next.
	if failed.Wait > 0 && failed.Wait <= c.pool.Patience.Reset && failed.Transient() {
		until := time.Now().Add(failed.Wait).Format(time.TimeOnly)
		c.limiter.hold(failed.Wait, fmt.Sprintf("%s; waiting until %s", c.reason(failed, inPassing), until))
	}
	return reply, failed
}
