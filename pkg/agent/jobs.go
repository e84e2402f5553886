package agent

import (
	"context"
	"sync"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// JobKeeper is a Host that answers for the confined commands which an agent leaves running in the background.
type JobKeeper interface {
	// KeepJobs is called before Run returns. The host runs watch on a goroutine of its own.
	KeepJobs(watch JobWatch)
}

// JobWatch reports what the sandbox blocks from now on, as notes that each hold a refusal, from any goroutine.
// When ctx is done it ends the commands. It returns once there can be no more to report.
type JobWatch func(ctx context.Context, report func(note *agentv1.Message))

func blockedNote(refusal *agentv1.Refusal, news string) *agentv1.Message {
	return &agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: news, Refusal: refusal}
}

// noteBlockedJobs tells the model and the host what the sandbox has kept background commands from doing. No tool is running.
func (a *agent) noteBlockedJobs() {
	for _, job := range a.jobs {
		if refusal, news := job.Blocked(); refusal != nil {
			a.append(blockedNote(refusal, news))
		}
	}
}

// handOverJobs leaves the background commands to the host, however the agent has ended.
func (a *agent) handOverJobs() {
	keeper, ok := a.host.(JobKeeper)
	jobs := a.jobs // the watch must not keep the whole transcript in memory
	if !ok || len(jobs) == 0 {
		return
	}
	keeper.KeepJobs(func(ctx context.Context, report func(*agentv1.Message)) {
		var watching sync.WaitGroup
		for _, job := range jobs {
			watching.Go(func() {
				if refusal, news := job.AwaitBlocked(ctx); refusal != nil {
					report(blockedNote(refusal, news))
				}
			})
		}
		watching.Wait()
	})
}
