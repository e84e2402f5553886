package model

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	// bytesPerToken is the usual density of English and code.
	bytesPerToken = 4
	// maxAdaptations bounds an endpoint whose complaints contradict each other.
	maxAdaptations = 8
)

// Conversation is one agent's series of requests. It encodes each message once.
// It belongs to one goroutine.
type Conversation struct {
	client   *Client
	messages []encoded
	replay   reasoningReplay // what the messages were encoded for
	callIDs  map[string]bool

	// The size of the last answered request, in bytes and as the endpoint counted it.
	lastBytes, lastTokens int64
}

type encoded struct {
	message *agentv1.Message
	json    []byte
}

// Begin starts a conversation.
func (c *Client) Begin() *Conversation { return &Conversation{client: c} }

// Ask returns the model's next turn, retrying for as long as that can help.
// Its errors are *Rejection, *Outage, ErrHalted, ctx's and r.Admit's.
func (c *Conversation) Ask(ctx context.Context, r *Request) (Turn, error) {
	client := c.client
	if client.unusable != nil {
		return Turn{}, client.unusable
	}
	var turn Turn
	retries := retries{client: client}
	var q quirks
	adaptations := 0
	for {
		if err := client.limiter.acquire(ctx, r); err != nil {
			return turn, err
		}
		if adaptations == 0 {
			q = c.quirks() // another agent may have learned something during the wait
		}
		body := c.encode(r, q)
		measured := telemetry.StartRequest(ctx, client.config)
		reply, err := client.try(ctx, r, body)
		client.limiter.release()
		var used *agentv1.Usage
		if reply != nil && (err == nil || reply.size > 0) {
			used = reply.bill(body.size(), client.config.GetPrice())
			turn.Usage = AddUsage(turn.Usage, used)
		}
		measured.End(outcomeOf(err), used)
		if err == nil {
			if adaptations > 0 && q.reasoning != replayNotHere {
				client.learned.set(q)
			}
			turn.Message, turn.Warning = c.accept(reply), c.calibrate(body.size(), reply.usage.input)
			turn.Message.Usage = turn.Usage
			return turn, nil
		}

		failed, ok := errors.AsType[*fault](err)
		if !ok {
			return turn, err
		}
		if reply != nil && reply.size > 0 {
			r.observe(Activity{Text: "retrying", Discard: true})
		}
		if failed.kind == rejected && adaptations < maxAdaptations {
			if adapted := client.protocol.adapt(failed.complaint, r, q); adapted != q {
				q, adaptations = adapted, adaptations+1
				continue
			}
		}
		if err := retries.wait(ctx, r, failed); err != nil {
			return turn, err
		}
	}
}

// Crowded reports whether the request would leave little of the model's context
// window for an answer. It is false if the window is not configured.
func (c *Conversation) Crowded(r *Request) bool {
	config := c.client.config
	window := config.GetContextWindow()
	if window == 0 {
		return false
	}
	size := c.encode(r, c.quirks()).size()
	tokens := size / bytesPerToken
	if c.lastTokens > 0 && size >= c.lastBytes {
		tokens = c.lastTokens + (size-c.lastBytes)/bytesPerToken
	}
	return tokens > window-min(max(config.GetMaxOutputTokens(), window/8), window/2)
}

func (c *Conversation) quirks() quirks {
	q := c.client.learned.get()
	if c.replay == replayNotHere {
		q.reasoning = replayNotHere
	}
	return q
}

func (c *Conversation) encode(r *Request, q quirks) body {
	client := c.client
	same := 0
	for q.reasoning == c.replay && same < min(len(c.messages), len(r.Messages)) && c.messages[same].message == r.Messages[same] {
		same++
	}
	c.messages, c.replay = c.messages[:same], q.reasoning
	for _, m := range r.Messages[same:] {
		c.messages = append(c.messages, encoded{m, client.protocol.message(m, client.ID(), q)})
		for _, call := range m.ToolCalls {
			c.claim(call.Id)
		}
	}
	pieces := append(body{client.preamble(r.System, r.Tools)}, client.protocol.join(c.messages)...)
	return append(pieces, client.closing(r, q))
}

// claim reports whether a call id is new to the conversation.
func (c *Conversation) claim(id string) bool {
	if id == "" || c.callIDs[id] {
		return false
	}
	if c.callIDs == nil {
		c.callIDs = map[string]bool{}
	}
	c.callIDs[id] = true
	return true
}

// calibrate learns the request's true size, and warns if the server seems to have dropped much of it.
func (c *Conversation) calibrate(bytes, tokens int64) (warning string) {
	const noticeable, sparsest = 24 << 10, 9
	if tokens*sparsest >= bytes {
		c.lastBytes, c.lastTokens = bytes, tokens
		return ""
	}
	if tokens == 0 || bytes < noticeable || c.client.learned.warnedOfCutInput.Swap(true) {
		return ""
	}
	return fmt.Sprintf("%s counted %d input tokens of about %d sent, so it may be cutting long input: "+
		"enlarge the server's context window, and set the model's contextWindowSize to match", c.client, tokens, bytes/bytesPerToken)
}

// try sends the request once. Its error is a *fault, unless it is ctx's or the caller's own.
func (c *Client) try(ctx context.Context, r *Request, body body) (*draft, error) {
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
	r.observe(Activity{Text: "thinking"})
	sent := time.Now()
	reply, failed := c.exchange(ctx, r, body)
	switch {
	case failed == nil:
		c.limiter.succeeded()
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case failed.kind == throttled || failed.kind == overQuota:
		c.limiter.throttled(sent)
	}
	// The hold starts before this request gives up its place to the next.
	if failed.wait > 0 && failed.wait <= c.pool.Patience.Reset && failed.transient() {
		c.limiter.hold(failed.wait, fmt.Sprintf("%s; waiting until %s", c.reason(failed, inPassing), time.Now().Add(failed.wait).Format(time.TimeOnly)))
	}
	return reply, failed
}
