package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/skein/skein/pkg/proc"
)

const (
	maxBackground = 32
	maxLogBytes   = 8 << 20
	// settleTime is long enough to see a command fail at once, as on a typing error or a port in use.
	settleTime = 500 * time.Millisecond
)

// Background owns the commands that agents leave running. The zero value is ready to use.
type Background struct {
	mu      sync.Mutex
	closed  bool
	running map[*os.File]context.CancelFunc
	logs    []string
	ended   sync.WaitGroup
}

func (b *Background) start(ctx context.Context, c *command) Result {
	b.mu.Lock()
	log, life, err := b.admit()
	stop := b.running[log]
	b.mu.Unlock()
	if err != nil {
		return Failure("%v", err)
	}
	output := &rollingLog{file: log}
	process, err := c.start(proc.KeepStartCheck(life, ctx), output, output)
	if err != nil {
		b.release(log)
		return Failure("%v", err)
	}
	go func() {
		process.Wait()
		b.release(log)
	}()

	state := fmt.Sprintf("Running in the background until the run ends; `kill -- -%d` stops it sooner.", process.PID())
	if c.confined() {
		state += " It is in the sandbox, where no other command can reach its ports: start a server and its client in one command."
	}
	select {
	case <-process.Done():
		state = fmt.Sprintf("It has already ended, with exit code %d.", process.Wait())
	case <-time.After(settleTime):
	case <-ctx.Done():
	}
	// The log is outside the project, where reading would otherwise ask.
	c.env.Policy.AllowReading(log.Name())
	job := &Job{command: c, process: process, stop: stop, log: log.Name()}
	refusal, advice := job.newRefusal()
	result := Success(fmt.Sprintf("%s Its output goes to %s\n%s%s", state, log.Name(), job.output(), advice))
	result.IsError, result.Refusal = refusal != nil, refusal
	if c.confined() {
		result.Job = job
	}
	return result
}

func (b *Background) admit() (log *os.File, life context.Context, err error) {
	switch {
	case b.closed:
		return nil, nil, errors.New("the run has ended")
	case len(b.running) >= maxBackground:
		return nil, nil, fmt.Errorf("%d commands are running in the background already; stop one first", maxBackground)
	case b.running == nil:
		b.running = map[*os.File]context.CancelFunc{}
	}
	if log, err = os.CreateTemp("", "skein-command-*.log"); err != nil {
		return nil, nil, err
	}
	life, b.running[log] = context.WithCancel(context.Background())
	b.logs = append(b.logs, log.Name())
	b.ended.Add(1)
	return log, life, nil
}

func (b *Background) release(log *os.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running[log]()
	delete(b.running, log)
	_ = log.Close()
	b.ended.Done()
}

// Close ends the commands, waits for them and removes their logs.
func (b *Background) Close() {
	b.mu.Lock()
	b.closed = true
	for _, stop := range b.running {
		stop()
	}
	b.mu.Unlock()
	b.ended.Wait()
	for _, log := range b.logs {
		_ = os.Remove(log)
	}
}

// rollingLog starts its file again when it is full, so that a talkative server cannot fill the disk.
type rollingLog struct {
	file *os.File
	size int64
}

func (l *rollingLog) Write(p []byte) (int, error) {
	if l.size > maxLogBytes {
		_ = l.file.Truncate(0)
		l.size = 0
	}
	n, _ := l.file.WriteAt(p, l.size) // losing the log must not stop the command
	l.size += int64(n)
	return len(p), nil
}
