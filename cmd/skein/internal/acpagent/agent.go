// Package acpagent offers sessions to an editor over the Agent Client Protocol.
package acpagent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

type object = map[string]any

// Options set up an agent.
type Options struct {
	Sessions sessionv1.SessionServiceClient
	// Policy is what new sessions start with.
	Policy  *runnerv1.Policy
	Version string
}

type agent struct {
	Options
	ctx     context.Context
	out     *output
	methods map[string]method
	editor  *acp.Connection
	// ready is closed once editor is set: the connection reads as soon as it is made.
	ready chan struct{}
	// hasForms says that the editor can ask a person for text.
	hasForms atomic.Bool

	mu       sync.Mutex
	attached map[string]*session
}

type method func(ctx context.Context, params json.RawMessage) (any, error)

// Serve answers an editor until it hangs up or ctx ends, and then stops the turns that it had started.
func Serve(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &agent{Options: options, ctx: ctx, out: &output{Writer: out}, ready: make(chan struct{}), attached: map[string]*session{}}
	a.methods = a.hostMethods()
	maps.Copy(a.methods, map[string]method{
		acp.AgentMethodInitialize:             typed(a.initialize),
		acp.AgentMethodSessionNew:             typed(a.newSession),
		acp.AgentMethodSessionLoad:            typed(a.loadSession),
		acp.AgentMethodSessionResume:          typed(a.resumeSession),
		acp.AgentMethodSessionList:            typed(a.listSessions),
		acp.AgentMethodSessionClose:           typed(a.closeSession),
		acp.AgentMethodSessionPrompt:          typed(a.prompt),
		acp.AgentMethodSessionCancel:          typed(a.cancel),
		acp.AgentMethodSessionSetMode:         typed(a.setMode),
		acp.AgentMethodSessionSetConfigOption: typed(a.setOption),
	})
	lines := &input{Reader: in}
	// The library's AgentSideConnection passes on only those extra methods whose names start with an underscore.
	a.editor = acp.NewConnection(a.handle, a.out, lines)
	a.editor.SetLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	close(a.ready)

	var err error
	select {
	case <-ctx.Done():
	case <-a.editor.Done():
		if !lines.ended.Load() {
			err = errors.New("stopped reading from the editor: a message is over 10 MiB, or too many came at once")
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.attached {
		s.abandon()
	}
	return err
}

func (a *agent) handle(ctx context.Context, name string, params json.RawMessage) (any, *acp.RequestError) {
	<-a.ready
	handle, ok := a.methods[strings.TrimPrefix(name, "_")]
	if !ok {
		return nil, acp.NewMethodNotFound(name)
	}
	if len(params) == 0 {
		params = json.RawMessage("{}")
	}
	result, err := handle(ctx, params)
	if err != nil {
		return nil, toRequestError(err)
	}
	return result, nil
}

func typed[Request any](handle func(context.Context, *Request) (any, error)) method {
	return func(ctx context.Context, params json.RawMessage) (any, error) {
		request := new(Request)
		if err := json.Unmarshal(params, request); err != nil {
			return nil, invalid("%v", err)
		}
		return handle(ctx, request)
	}
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

const (
	invalidParams    = -32602
	internalError    = -32603
	requestCancelled = -32800
)

// toRequestError gives as errorKind the word that REST gives as code.
func toRequestError(err error) *acp.RequestError {
	code := internalError
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound:
		code = invalidParams
	case codes.Canceled:
		code = requestCancelled
	}
	var data any
	if info, ok := rpc.Detail[*errdetails.ErrorInfo](err); ok {
		data = object{"errorKind": info.Reason}
	}
	return acp.NewRequestError(code, status.Convert(err).Message(), data)
}

func (a *agent) initialize(_ context.Context, request *acp.InitializeRequest) (any, error) {
	asking := request.ClientCapabilities.Elicitation
	a.hasForms.Store(asking != nil && asking.Form != nil)
	return object{
		"protocolVersion": acp.ProtocolVersionNumber,
		"agentInfo":       object{"name": "skein", "title": "Skein", "version": a.Version},
		"authMethods":     []any{},
		"agentCapabilities": object{
			"loadSession":         true,
			"promptCapabilities":  object{"embeddedContext": true},
			"mcpCapabilities":     object{"http": true},
			"sessionCapabilities": object{"list": object{}, "resume": object{}, "close": object{}},
		},
	}, nil
}

// input tells an editor that hung up from a connection that gave up.
type input struct {
	io.Reader
	ended atomic.Bool
}

func (i *input) Read(p []byte) (int, error) {
	n, err := i.Reader.Read(p)
	i.ended.Store(err != nil)
	return n, err
}

// output tells when a new session's id has gone out. An editor drops updates that come before it.
type output struct {
	io.Writer
	awaited sync.Map
}

// once runs then after the next message that holds id.
func (o *output) once(id string, then func()) { o.awaited.Store(id, then) }

// Write is given one whole message at a time.
func (o *output) Write(message []byte) (int, error) {
	n, err := o.Writer.Write(message)
	for id, then := range o.awaited.Range {
		if bytes.Contains(message, []byte(id.(string))) {
			o.awaited.Delete(id)
			go then.(func())()
		}
	}
	return n, err
}
