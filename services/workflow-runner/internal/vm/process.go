// Package vm executes one workflow script in a process of its own, and gives
// the runner a handle on it. script.proto describes their dialogue.
//
// Process is the runner's side. The rest of the package runs in the child, on one goroutine.
package vm

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/skein/skein/pkg/script/subprocess"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const (
	role = "skein-script"
	// maxCPU is how long a script may compute between two results.
	maxCPU = 10 * time.Second
	// maxMessage leaves room for the largest call and the events before it.
	maxMessage = 2 * maxResult
	// maxQueued is how many bytes may wait for the script before AwaitRoom does.
	maxQueued = 4 << 20
)

// ErrClosed is what Send and Recv give after Close.
var ErrClosed = errors.New("the script's process was closed")

// Process is a running script.
type Process struct {
	child  *subprocess.Child
	closed atomic.Bool
	// onClose may be nil.
	onClose func()

	// Only Recv uses these.
	output *bufio.Reader
	ended  bool

	mu sync.Mutex
	// queued holds the messages that are still to be written.
	queued bytes.Buffer
	// writing is set while a goroutine empties the queue.
	writing bool
	// backlog is open while much is queued, and closed once that is written; nil otherwise.
	backlog chan struct{}
}

// Start starts a process that waits for a script.
func Start() (*Process, error) { return start(maxCPU) }

func start(cpu time.Duration) (*Process, error) {
	child, err := subprocess.Start(role, cpu)
	if err != nil {
		return nil, fmt.Errorf("start the script's process: %w", err)
	}
	return &Process{child: child, output: bufio.NewReaderSize(child.Stdout, 16<<10)}, nil
}

// Send queues a message, and never waits for the script to read it. Any
// goroutine may call it. That the process has died is for Recv to report.
func (p *Process) Send(message *scriptv1.ToScript) error {
	if p.closed.Load() {
		return ErrClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := protodelim.MarshalTo(&p.queued, message); err != nil {
		return fmt.Errorf("encode a message for the script: %w", err)
	}
	if p.queued.Len() > maxQueued && p.backlog == nil {
		p.backlog = make(chan struct{})
	}
	if !p.writing {
		p.writing = true
		go p.writeQueued()
	}
	return nil
}

func (p *Process) writeQueued() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.queued.Len() > 0 {
		batch := p.queued.Bytes()
		p.queued = bytes.Buffer{}
		p.mu.Unlock()
		_, _ = p.child.Stdin.Write(batch)
		p.mu.Lock()
	}
	p.writing = false
	if p.backlog != nil {
		close(p.backlog)
		p.backlog = nil
	}
}

// AwaitRoom waits while the script is far behind in reading what it was sent. Work that
// can produce results faster than a script takes them calls it first, or they would pile up in memory.
func (p *Process) AwaitRoom(ctx context.Context) {
	p.mu.Lock()
	backlog := p.backlog
	p.mu.Unlock()
	if backlog != nil {
		select {
		case <-backlog:
		case <-ctx.Done():
		}
	}
}

// Recv waits for the script's next message. If the process dies, that message is
// a failed outcome with the cause. After an outcome it gives io.EOF. A script
// whose messages are not being received waits. One goroutine at a time may call it.
func (p *Process) Recv() (*scriptv1.FromScript, error) {
	if p.ended {
		return nil, io.EOF
	}
	message := &scriptv1.FromScript{}
	err := protodelim.UnmarshalOptions{MaxSize: maxMessage}.UnmarshalFrom(p.output, message)
	if err == nil && message.GetOutcome() != nil {
		message.Outcome.ResultJson, err = p.readResult()
	}
	switch {
	case p.closed.Load():
		return nil, ErrClosed
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		message = &scriptv1.FromScript{Outcome: &scriptv1.Outcome{Problem: &scriptv1.Problem{Message: p.child.Cause()}}}
	case err != nil:
		return nil, fmt.Errorf("read from the script's process: %w", err)
	}
	p.ended = message.GetOutcome() != nil
	return message, nil
}

// readResult reads what link.end writes after the outcome.
func (p *Process) readResult() (string, error) {
	size, err := binary.ReadUvarint(p.output)
	if err != nil {
		return "", err
	}
	if size > maxResult {
		return "", fmt.Errorf("a result of %d bytes is too large", size)
	}
	var result strings.Builder
	result.Grow(int(size))
	_, err = io.CopyN(&result, p.output, int64(size))
	return result.String(), err
}

// Close kills the process and reaps it. It unblocks Recv, and may be called again.
func (p *Process) Close() {
	p.closed.Store(true)
	p.child.Close()
	if p.onClose != nil {
		p.onClose()
	}
}

// OnClose has each Close call done. Set it before the process is shared.
func (p *Process) OnClose(done func()) { p.onClose = done }
