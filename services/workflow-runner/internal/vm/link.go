package vm

import (
	"bufio"
	"encoding/binary"
	"os"
	"runtime/debug"
	"syscall"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/script/subprocess"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// batchSize is how many bytes of events wait before they are sent regardless.
const batchSize = 32 << 10

// largeResult is the size from which a result is worth a collection.
const largeResult = 8 << 20

// link is the child's end of the dialogue. Its writes block, which is what
// holds back a script that produces faster than the runner consumes.
type link struct {
	in       *bufio.Reader
	out      *bufio.Writer
	watchdog *subprocess.Watchdog

	events   []*scriptv1.Event
	size     int
	hasCalls bool // among events

	// muted drops all further events, once the script has returned.
	muted bool

	replaying bool
	claimsDue int  // messages that the runner has yet to answer with claims
	owesIdle  bool // the runner holds calls back until it hears that the script is idle
}

func newLink(watchdog *subprocess.Watchdog) *link {
	return &link{in: bufio.NewReaderSize(os.Stdin, 16<<10), out: bufio.NewWriterSize(os.Stdout, 2*batchSize), watchdog: watchdog}
}

// receive exits the process if the runner is gone.
func (l *link) receive() *scriptv1.ToScript {
	l.watchdog.End()
	message := &scriptv1.ToScript{}
	if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(l.in, message); err != nil {
		syscall.Exit(1)
	}
	if message.GetClaims() && l.claimsDue > 0 {
		l.claimsDue--
	}
	if message.GetReplayOver() {
		l.replaying, l.claimsDue = false, 0
	}
	return message
}

// emit queues an event and gives its size.
func (l *link) emit(event *scriptv1.Event) int {
	if l.muted {
		return 0
	}
	size := proto.Size(event)
	l.events = append(l.events, event)
	l.hasCalls = l.hasCalls || event.GetCall() != nil
	if l.size += size; l.size >= batchSize {
		l.flush()
	}
	return size
}

// flush sends the queued events without saying that the script is idle.
func (l *link) flush() {
	if len(l.events) == 0 || l.muted {
		return
	}
	asks := l.replaying && l.hasCalls
	if asks {
		l.claimsDue++
	}
	l.owesIdle = l.owesIdle || l.hasCalls
	l.send(&scriptv1.FromScript{AwaitsClaims: asks})
}

// askForClaims gives the journal its chance to answer new calls before any other result is delivered.
func (l *link) askForClaims() {
	if l.replaying && l.hasCalls {
		l.flush()
	}
}

func (l *link) reportIdle() {
	if len(l.events) > 0 || l.owesIdle {
		l.owesIdle = false
		l.send(&scriptv1.FromScript{Idle: true})
	}
}

// send adds the queued events to a message.
func (l *link) send(message *scriptv1.FromScript) {
	message.Events = l.events
	l.events, l.size, l.hasCalls = nil, 0, false
	if _, err := protodelim.MarshalTo(l.out, message); err != nil {
		panic(err)
	}
	l.flushBytes()
}

// end sends the outcome. Its result follows it bare, after its size, since protobuf would copy a large one in each process.
func (l *link) end(outcome *scriptv1.Outcome) {
	result := outcome.GetResultJson()
	if len(result) > largeResult {
		debug.FreeOSMemory() // the script's values are done with, and the runner is about to take the result
	}
	outcome.ResultJson = ""
	l.send(&scriptv1.FromScript{Outcome: outcome})
	_, _ = l.out.Write(binary.AppendUvarint(nil, uint64(len(result)))) // Flush reports a failure
	_, _ = l.out.WriteString(result)
	l.flushBytes()
}

func (l *link) flushBytes() {
	if err := l.out.Flush(); err != nil {
		syscall.Exit(1)
	}
}
