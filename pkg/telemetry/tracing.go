package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
)

// flushTime is the longest that a collector can delay the end of a process.
const flushTime = 2 * time.Second

// tracing is nil while traces are off.
var tracing atomic.Pointer[tracer]

type tracer struct{ trace.Tracer }

// StartTracing turns traces on if the OTEL_* variables ask for them. stop sends the spans that are left.
func StartTracing(ctx context.Context, service, version string, log *zap.Logger) (stop func(), err error) {
	exporter, err := newExporter(ctx, log)
	if exporter == nil || err != nil {
		return func() {}, err
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(
			attribute.String("service.name", service),
			attribute.String("service.version", version),
			attribute.Int("process.pid", os.Getpid()),
		),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // the rest of the attributes stand
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(identity))
	tracing.Store(&tracer{provider.Tracer("skein", trace.WithInstrumentationVersion(version))})
	return func() {
		tracing.Store(nil)
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}

// newExporter returns nil if no traces are wanted.
func newExporter(ctx context.Context, log *zap.Logger) (sdk.SpanExporter, error) {
	option := func(name string) string {
		return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	switch kind := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_EXPORTER"))); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && option("ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; Skein has otlp and none", kind)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing failed", zap.Error(err)) }))
	otel.SetLogger(logr.New(complaints{log: log}))
	switch protocol := strings.ToLower(option("PROTOCOL")); protocol {
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("the OTLP protocol is %q; choose http/protobuf, http/json or grpc", protocol)
	}
}

// complaints logs what the SDK says of its variables, without their values: a header's is a credential.
type complaints struct{ log *zap.Logger }

func (c complaints) Error(_ error, message string, _ ...any) {
	c.log.Warn("an OTEL_* variable was not understood", zap.String("step", message))
}
func (complaints) Init(logr.RuntimeInfo)            {}
func (complaints) Enabled(int) bool                 { return false }
func (complaints) Info(int, string, ...any)         {}
func (c complaints) WithValues(...any) logr.LogSink { return c }
func (c complaints) WithName(string) logr.LogSink   { return c }

// TraceParent names ctx's span for another process. It is empty if there is none.
func TraceParent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}

// WithTraceParent continues the trace of another process.
func WithTraceParent(ctx context.Context, parent string) context.Context {
	if parent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent})
}

// Continue puts ctx in the trace of from, for work that outlasts the call that asked for it.
func Continue(ctx, from context.Context) context.Context {
	if span := trace.SpanContextFromContext(from); span.IsValid() {
		return trace.ContextWithSpanContext(ctx, span)
	}
	return ctx
}

// TraceField is a log line's link to its trace, if it has one.
func TraceField(ctx context.Context) zap.Field {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		return zap.Stringer("trace", span.TraceID())
	}
	return zap.Skip()
}

// Command spans a command of the CLI, under the span that TRACEPARENT names.
func Command(ctx context.Context, name string) (_ context.Context, end func()) {
	t := tracing.Load()
	if t == nil {
		return ctx, func() {}
	}
	ctx, span := t.Start(WithTraceParent(ctx, os.Getenv("TRACEPARENT")), name)
	return ctx, func() { span.End() }
}

// finish ends a span, as an error of some class if failed. It takes no error's text, which may quote a prompt or a key.
func finish(span trace.Span, failed bool, class string) {
	if failed {
		span.SetAttributes(attribute.String("error.type", class))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
