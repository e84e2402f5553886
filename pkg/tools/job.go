package tools

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sandbox"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Job is a command that was left running in the background.
type Job struct {
	command *command
	process *sandbox.Process
	stop    context.CancelFunc
	log     string
	// refused is set by the first refusal. A command is listed once, however much more it tries.
	refused atomic.Bool
}

// Blocked gives a refusal that has come since the command's start was reported, with words for the model; nil if there is none.
func (j *Job) Blocked() (refusal *agentv1.Refusal, news string) {
	refusal, advice := j.newRefusal()
	return refusal, fmt.Sprintf("About the background command `%s`: %s", j.command.action.GetSummary(), advice)
}

// AwaitBlocked is Blocked once a write has been blocked or the command has ended. When ctx is done, it ends the command.
func (j *Job) AwaitBlocked(ctx context.Context) (refusal *agentv1.Refusal, news string) {
	defer context.AfterFunc(ctx, j.stop)()
	select {
	case <-j.process.WriteBlocked():
	case <-j.process.Done():
	}
	return j.Blocked()
}

func (j *Job) newRefusal() (refusal *agentv1.Refusal, advice string) {
	blocked := j.process.Blocked(j.output())
	if blocked == "" || j.refused.Swap(true) {
		return nil, ""
	}
	return j.command.refusal(blocked)
}

// output is the end of the log.
func (j *Job) output() string {
	log, err := os.Open(j.log)
	if err != nil {
		return ""
	}
	defer log.Close()
	_, _ = log.Seek(-maxCommandOutput, io.SeekEnd) // a shorter log is read from its start
	end, _ := io.ReadAll(io.LimitReader(log, maxCommandOutput))
	return plaintext.Valid(string(end))
}
