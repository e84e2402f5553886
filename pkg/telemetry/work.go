package telemetry

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	runsEnded   = "skein_runs_ended_total"
	agentsEnded = "skein_agents_ended_total"
)

// Outcomes that are no error. Any other names the class of one.
const (
	OK = "ok"
	// Stopped is work that a pause or a cancellation cut short.
	Stopped = "stopped"
)

// work is something under way. Its span is nil while traces are off.
type work struct {
	span  trace.Span
	began time.Time
}

// operation starts a span of the GenAI conventions.
func (t *tracer) operation(
	ctx context.Context, kind trace.SpanKind, name, subject string, attributes ...attribute.KeyValue,
) (context.Context, trace.Span) {
	return t.Start(ctx, strings.TrimSpace(name+" "+subject), trace.WithSpanKind(kind),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", name)), trace.WithAttributes(attributes...))
}

func (w work) end(outcome string) {
	if w.span != nil {
		w.span.SetAttributes(attribute.String("skein.outcome", outcome))
		finish(w.span, outcome != OK && outcome != Stopped, outcome)
	}
}

// Run is an attempt of a run.
type Run struct{ work }

// StartRun begins one.
func StartRun(ctx context.Context, run *runnerv1.Run) (context.Context, Run) {
	w := work{began: time.Now()}
	if r := measuring.Load(); r != nil {
		r.add(series("skein_runs_started_total", "mode", plaintext.EnumWord(run.GetStartMode())), 1)
	}
	if t := tracing.Load(); t != nil {
		name := plain(run.GetName())
		ctx, w.span = t.operation(ctx, trace.SpanKindInternal, "invoke_workflow", name,
			// Releases of the conventions differ on which of these two names a workflow.
			attribute.String("gen_ai.workflow.name", name), attribute.String("gen_ai.agent.name", name),
			attribute.String("skein.run.id", run.GetId()), attribute.Int("skein.run.attempt", int(run.GetAttempt())))
		nameSession(w.span, run.GetOrigin().GetSessionId())
	}
	return ctx, Run{w}
}

func nameSession(span trace.Span, id string) {
	if id != "" {
		span.SetAttributes(attribute.String("gen_ai.conversation.id", plain(id)))
	}
}

// End takes the status that the attempt stopped in.
func (w Run) End(status runnerv1.RunStatus) {
	if r := measuring.Load(); r != nil {
		r.add(series(runsEnded, "status", plaintext.EnumWord(status)), 1)
		r.time("skein_run_duration_seconds", r.slow, w.began)
	}
	if w.span != nil {
		w.span.SetAttributes(attribute.String("skein.outcome", plaintext.EnumWord(status)))
		finish(w.span, status == runnerv1.RunStatus_RUN_STATUS_FAILED, "failed")
	}
}

// AgentEnded counts a run's agent that has settled.
func AgentEnded(status runnerv1.CallStatus) {
	if r := measuring.Load(); r != nil {
		r.add(series(agentsEnded, "outcome", plaintext.EnumWord(status)), 1)
	}
}

// Identity says whose work an agent's span is. Each field is optional.
type Identity struct {
	// Name is the agent's type.
	Name    string
	Session string
	// Call is the number of a script's agent() call.
	Call uint32
}

// Agent is one go of the agent loop.
type Agent struct{ work }

// StartAgent begins one.
func StartAgent(ctx context.Context, id Identity, model string) (context.Context, Agent) {
	var w work
	if t := tracing.Load(); t != nil {
		name := plain(id.Name)
		ctx, w.span = t.operation(ctx, trace.SpanKindInternal, "invoke_agent", name,
			attribute.String("gen_ai.agent.name", name), attribute.String("gen_ai.request.model", plain(model)))
		if nameSession(w.span, id.Session); id.Call != 0 {
			w.span.SetAttributes(attribute.Int64("skein.call.id", int64(id.Call)))
		}
	}
	return ctx, Agent{w}
}

// End takes a constant.
func (w Agent) End(outcome string) { w.end(outcome) }

// Request is one try at a model's endpoint.
type Request struct {
	work
	model string
}

// StartRequest begins one.
func StartRequest(ctx context.Context, model *configv1.Model) Request {
	w := work{began: time.Now()}
	if t := tracing.Load(); t != nil {
		name, provider := plain(model.GetId()), "openai"
		if model.GetProtocol() == configv1.Protocol_PROTOCOL_ANTHROPIC {
			provider = "anthropic"
		}
		_, w.span = t.operation(ctx, trace.SpanKindClient, "chat", name,
			attribute.String("gen_ai.provider.name", provider), attribute.String("gen_ai.request.model", name))
		if address, err := url.Parse(strings.TrimSpace(model.GetBaseUrl())); err == nil {
			port, err := strconv.Atoi(address.Port())
			if err != nil {
				port = map[string]int{"http": 80, "https": 443}[address.Scheme]
			}
			w.span.SetAttributes(attribute.String("server.address", plain(address.Hostname())), attribute.Int("server.port", port))
		}
	}
	return Request{w, model.GetId()}
}

// End takes a constant, and what the try used, if anything.
func (w Request) End(outcome string, usage *agentv1.Usage) {
	if r := measuring.Load(); r != nil {
		model := r.bounded("model", w.model)
		r.add(series("skein_model_requests_total", "model", model, "outcome", outcome), 1)
		r.time(series("skein_model_request_duration_seconds", "model", model), r.slow, w.began)
		r.add(series("skein_model_tokens_total", "model", model, "type", "input"), float64(usage.GetInputTokens()))
		r.add(series("skein_model_tokens_total", "model", model, "type", "output"), float64(usage.GetOutputTokens()))
		r.add(series("skein_model_cached_tokens_total", "model", model), float64(usage.GetCachedTokens()))
		r.add(series("skein_model_cost_total", "model", model), usage.GetCost())
	}
	if w.span != nil && usage != nil {
		w.span.SetAttributes(
			attribute.Int64("gen_ai.usage.input_tokens", usage.GetInputTokens()),
			attribute.Int64("gen_ai.usage.output_tokens", usage.GetOutputTokens()),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", usage.GetCachedTokens()),
			attribute.Float64("skein.cost", usage.GetCost()))
	}
	w.end(outcome)
}

// Tool is a tool call, or a script's exec().
type Tool struct {
	work
	name string
}

// StartTool begins one. callID is the model's, if a model called.
func StartTool(ctx context.Context, name, callID string) (context.Context, Tool) {
	w := work{began: time.Now()}
	if t := tracing.Load(); t != nil {
		tool := plain(name)
		ctx, w.span = t.operation(ctx, trace.SpanKindInternal, "execute_tool", tool, attribute.String("gen_ai.tool.name", tool))
		if callID != "" {
			w.span.SetAttributes(attribute.String("gen_ai.tool.call.id", plain(callID)))
		}
	}
	return ctx, Tool{w, name}
}

// End takes whether the tool's result is a failure, and the error that kept it from giving one.
func (w Tool) End(failed bool, err error) {
	outcome := OK
	if err != nil {
		outcome = Stopped
	} else if failed {
		outcome = "failed"
	}
	if r := measuring.Load(); r != nil {
		r.time(series("skein_tool_call_duration_seconds", "tool", r.bounded("tool", w.name)), r.slow, w.began)
	}
	w.count(outcome)
}

// ToolRefused records a call that never ran.
func ToolRefused(ctx context.Context, name, callID string) {
	_, call := StartTool(ctx, name, callID)
	call.count("refused")
}

func (w Tool) count(outcome string) {
	if r := measuring.Load(); r != nil {
		r.add(series("skein_tool_calls_total", "tool", r.bounded("tool", w.name), "outcome", outcome), 1)
	}
	w.end(outcome)
}

// Committed times a commit of a run's journal.
func Committed(began time.Time) {
	if r := measuring.Load(); r != nil {
		r.time("skein_journal_commit_duration_seconds", r.quick, began)
	}
}

// SessionAsks changes the number of approvals that sessions wait for.
func SessionAsks(change int) {
	if r := measuring.Load(); r != nil {
		r.set.GetOrCreateGauge("skein_session_approvals_pending", nil).Add(float64(change))
	}
}
