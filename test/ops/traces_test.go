package ops_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collectv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/test/internal/site"
)

const (
	callerTrace = "0af7651916cd43dd8448eb211c80319c"
	callerSpan  = "00-" + callerTrace + "-b7ad6b7169203331-01"
)

type span struct {
	name, service, trace, parent string
	attributes                   map[string]string
}

type collector struct {
	collectv1.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans map[string]span
	// text is all that was received.
	text strings.Builder
}

// collect starts an OTLP collector, and points the site's commands at it.
func collect(t *testing.T, s *site.Site, protocol string) *collector {
	c := &collector{spans: map[string]span{}}
	s.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		site.Must(t, err)
		receiver := grpc.NewServer()
		collectv1.RegisterTraceServiceServer(receiver, c)
		go func() { _ = receiver.Serve(listener) }()
		t.Cleanup(receiver.Stop)
		s.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
		return c
	}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := &collectv1.ExportTraceServiceRequest{}
		if r.URL.Path == "/v1/traces" && proto.Unmarshal(body, request) == nil {
			_, _ = c.Export(r.Context(), request)
		}
	}))
	t.Cleanup(receiver.Close)
	s.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	return c
}

func (c *collector) Export(_ context.Context, request *collectv1.ExportTraceServiceRequest) (*collectv1.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text.WriteString(prototext.Format(request))
	for _, process := range request.GetResourceSpans() {
		var service string
		for _, a := range process.GetResource().GetAttributes() {
			if a.GetKey() == "service.name" {
				service = a.GetValue().GetStringValue()
			}
		}
		for _, scope := range process.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				attributes := map[string]string{}
				for _, a := range s.GetAttributes() {
					if attributes[a.GetKey()] = a.GetValue().GetStringValue(); attributes[a.GetKey()] == "" {
						attributes[a.GetKey()] = fmt.Sprint(a.GetValue().GetIntValue())
					}
				}
				c.spans[string(s.GetSpanId())] = span{s.GetName(), service, hex.EncodeToString(s.GetTraceId()), string(s.GetParentSpanId()), attributes}
			}
		}
	}
	return &collectv1.ExportTraceServiceResponse{}, nil
}

func (c *collector) received() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}

// find returns the span at the end of a path of names from a root, in the caller's trace.
func (c *collector) find(t *testing.T, path ...string) span {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	var seen []string
	for _, s := range c.spans {
		var names []string
		for at, ok := s, true; ok; at, ok = c.spans[at.parent] {
			names = slices.Insert(names, 0, at.name)
		}
		if slices.Equal(names, path) && s.trace == callerTrace {
			return s
		}
		seen = append(seen, strings.Join(names, " > "))
	}
	slices.Sort(seen)
	t.Fatalf("no span at %q among:\n%s", path, strings.Join(seen, "\n"))
	return span{}
}

func (s span) want(t *testing.T, attributes map[string]string) {
	t.Helper()
	for key, want := range attributes {
		if got := s.attributes[key]; got != want {
			t.Errorf("%s: %s = %q, want %q", s.name, key, got, want)
		}
	}
}

const (
	startRun = "skein.runner.v1.RunnerService/StartRun"
	subagent = "invoke_agent general-purpose"
	chat     = "chat " + scriptedtest.ID
)

func TestARunIsOneTrace(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			c := collect(t, s, protocol)
			s.Setenv("TRACEPARENT", callerSpan)
			s.Write("private.txt", "private content")
			s.Model.On("private prompt", scripted.Use("read_file", map[string]string{"file_path": "private.txt"}), scripted.Say("private answer"))
			id := s.RunScript(`await exec("ls private.txt"); return agent("private prompt", {label: "private label"})`).Want(0).RunID()

			run := []string{"skein run", startRun, "invoke_workflow main"}
			c.find(t, run...).want(t, map[string]string{"gen_ai.operation.name": "invoke_workflow", "skein.run.id": id, "skein.outcome": "completed"})
			c.find(t, append(run, "execute_tool exec")...)
			c.find(t, append(run, subagent)...).want(t, map[string]string{"gen_ai.agent.name": "general-purpose", "skein.call.id": "2"})
			c.find(t, append(run, subagent, "execute_tool read_file")...).want(t, map[string]string{"gen_ai.tool.name": "read_file"})
			c.find(t, append(run, subagent, chat)...).want(t, map[string]string{
				"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": scriptedtest.ID,
				"gen_ai.usage.input_tokens": "100", "gen_ai.usage.output_tokens": "10", "server.address": "127.0.0.1",
			})
			if strings.Contains(c.received(), "private") {
				t.Errorf("a span holds content:\n%s", c.received())
			}
		})
	}
}

func TestATraceCrossesProcesses(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	c := collect(t, s, "http/protobuf")
	s.Model.On("bad", scripted.Fail(400))
	config, runner, gateway := split(t, s)
	gateway.start(`await agent("bad")`, "", "traceparent", callerSpan)
	runner.Await("run ended.*" + callerTrace)
	session := gateway.session()
	gateway.prompt(session, "hello", "traceparent", callerSpan)
	gateway.await("/v1/sessions/"+session+"/transcript", "turn_complete")
	gateway.stop()
	runner.stop()
	config.stop()

	failed := c.find(t, "POST", startRun, "invoke_workflow inline", subagent, chat)
	failed.want(t, map[string]string{"error.type": "rejected"})
	settings := c.find(t, "POST", startRun, "skein.config.v1.ConfigService/GetSnapshot")
	if failed.service != "skein-runner" || settings.service != "skein-config" {
		t.Errorf("the spans came from %s and %s", failed.service, settings.service)
	}
	c.find(t, "POST", "skein.session.v1.SessionService/Prompt", "invoke_agent session").want(t, map[string]string{"gen_ai.conversation.id": session})
}

func TestTracingNeverStopsARun(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refusing.Close)
	for variable, said := range map[string]string{
		"OTEL_SDK_DISABLED=true":                      "",
		"OTEL_TRACES_EXPORTER=none":                   "",
		"OTEL_TRACES_SAMPLER=always_off":              "",
		"OTEL_TRACES_EXPORTER=zipkin":                 "traces are off",
		"OTEL_EXPORTER_OTLP_PROTOCOL=pigeon":          "traces are off",
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + refusing.URL: "tracing failed",
	} {
		s := site.New(t)
		c := collect(t, s, "http/protobuf")
		s.Env = append(s.Env, variable)
		s.RunScript(`return agent("hi")`).Want(0, said).WantResult(`"hi"`)
		if c.received() != "" {
			t.Errorf("with %s, spans were sent", variable)
		}
	}
}
