package executor

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/secret"
)

const (
	// maxMessageBytes is the SDK's limit.
	maxMessageBytes = 10 << 20
	// tailBytes is how much of a program's last output goes with its failure.
	tailBytes = 1200
	// exitGrace is how long a program that has closed its output gets to exit, so that its exit code is known.
	exitGrace = time.Second
)

// event is a notification or a request from the program.
type event struct {
	params gjson.Result
	// answer is set for a request for permission. It takes the chosen option's id, or "" to cancel.
	answer chan<- string
}

// listener takes a program's events for the call that is using it, until done is closed.
type listener struct {
	events chan event
	done   chan struct{}
}

// process is a running program. One call uses it at a time, so that a crash costs no other.
type process struct {
	conn     *acp.Connection
	child    *sandbox.Process
	cancel   context.CancelFunc
	output   tail
	listener atomic.Pointer[listener]
	// broken is closed, with fault set, once the program has ended or has left the protocol.
	broken chan struct{}
	fault  error

	// key says which calls it can serve.
	key string
	// capabilities exist once it is initialized.
	capabilities gjson.Result
	// unclosed counts the sessions that it had no way to close.
	unclosed int
}

// startProcess uses ctx only for the start.
func startProcess(ctx context.Context, launcher *sandbox.Launcher, command sandbox.Command) (*process, error) {
	stdin, toProgram, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	fromProgram, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, toProgram.Close())
	}
	defer stdout.Close()

	secret.AddEnvironment(command.Env) // to keep its key out of the store, should it print that
	life, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	p := &process{cancel: cancel, broken: make(chan struct{})}
	command.Stdin, command.Stdout, command.Stderr = stdin, stdout, &p.output
	if p.child, err = launcher.Start(life, command); err != nil {
		cancel()
		return nil, errors.Join(err, toProgram.Close(), fromProgram.Close())
	}
	sdkInput, toSDK := io.Pipe()
	p.conn = acp.NewConnection(p.handle, toProgram, sdkInput)
	p.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		// A daemon that it left behind may hold its output open.
		<-p.child.Done()
		_ = fromProgram.SetReadDeadline(time.Now().Add(exitGrace))
	}()
	go func() {
		p.fault = p.read(fromProgram, toSDK)
		cancel()
		_ = errors.Join(toSDK.Close(), toProgram.Close(), fromProgram.Close()) // nothing is left to flush
		<-p.child.Done()
		close(p.broken)
	}()
	return p, nil
}

// read says why the program can no longer be used. It hands on updates itself, since the SDK
// would skip garbage in silence, and drops the connection when updates come faster than they are taken.
func (p *process) read(output io.Reader, toSDK io.Writer) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessageBytes)
	var last gjson.Result
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		message := gjson.ParseBytes(line)
		if !json.Valid(line) || !message.Get("jsonrpc").Exists() {
			_, _ = fmt.Fprintf(&p.output, "\n%s\n", line)
			return errors.New("printed something that is not a message of the Agent Client Protocol")
		}
		last = message
		switch method := message.Get("method").String(); {
		case method == acp.ClientMethodSessionUpdate:
			p.deliver(event{params: message.Get("params")})
		case method == "" || message.Get("id").Exists():
			_, _ = io.WriteString(toSDK, message.Raw+"\n") // the SDK reads until the pipe is closed
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("printed a line of more than %d MB", maxMessageBytes>>20)
	}
	// A program may report a limit or a lost sign-in and exit at once, which must still pause the run.
	if lastError := new(acp.RequestError); last.Get("error").IsObject() && json.Unmarshal([]byte(last.Get("error").Raw), lastError) == nil {
		return lastError
	}
	select {
	case <-p.child.Done():
		return fmt.Errorf("exited with code %d", p.child.Wait())
	case <-time.After(exitGrace):
		return errors.New("closed its output")
	}
}

// deliver waits for the listener, and reports whether it took the event.
func (p *process) deliver(e event) (l *listener, taken bool) {
	if l = p.listener.Load(); l == nil {
		return nil, false
	}
	select {
	case l.events <- e:
		return l, true
	case <-l.done:
		return nil, false
	}
}

// handle answers the program's requests. Between calls, the answer to any is no.
func (p *process) handle(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	answer := make(chan string, 1)
	if l, taken := p.deliver(event{params: gjson.ParseBytes(params), answer: answer}); taken {
		select {
		case option := <-answer:
			if option != "" {
				return object{"outcome": object{"outcome": "selected", "optionId": option}}, nil
			}
		case <-l.done:
		}
	}
	return object{"outcome": object{"outcome": "cancelled"}}, nil
}

// object is a message's parameters. The programs speak several drafts of the protocol, each with
// extensions, so messages are written and read by field and not through the SDK's types for one draft.
type object = map[string]any

// listen gives the program's events to one call, until it calls stop.
func (p *process) listen() (events <-chan event, stop func()) {
	l := &listener{events: make(chan event), done: make(chan struct{})}
	p.listener.Store(l)
	return l.events, sync.OnceFunc(func() { close(l.done) })
}

// stop returns once the program, and all that it started, has ended.
func (p *process) stop() {
	p.cancel()
	<-p.child.Done()
}

func (p *process) alive() bool {
	select {
	case <-p.child.Done():
		return false
	case <-p.broken:
		return false
	default:
		return true
	}
}

// tail keeps the end of what a program has printed beside the protocol.
type tail struct {
	mu   sync.Mutex
	text []byte
}

// keptBytes is more than is shown, so that a secret is still whole when it is taken out.
const keptBytes = 8 * tailBytes

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data[max(0, len(data)-keptBytes):]...)
	t.text = t.text[max(0, len(t.text)-keptBytes):]
	return len(data), nil
}

// take gives the end of the output since the last time, without colours or secrets.
func (t *tail) take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(secret.Redact(ansi.Strip(string(t.text))))
	t.text = nil
	return plaintext.Valid(text[max(0, len(text)-tailBytes):])
}
