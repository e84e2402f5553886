//go:build full

// Package triggers_test kills servers while their triggers fire.
package triggers_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/test/internal/site"
)

const (
	// Each of the two kinds of trigger fires at least this often.
	firingsOfAKind = 50
	schedules      = 10
	minKills       = 10
	secret         = "a secret of the sender's"
)

// pair is two whole servers on one store.
type pair struct {
	site    *site.Site
	t       *testing.T
	servers [2]atomic.Pointer[site.Server]
}

func (p *pair) restart(i int) {
	if old := p.servers[i].Load(); old != nil {
		old.Signal(syscall.SIGKILL)
		old.Wait()
	}
	p.servers[i].Store(p.site.Serve())
}

func (p *pair) dial() *grpc.ClientConn {
	v := p.servers[0].Load()
	conn, err := rpc.Remote{Token: v.Token}.Dial(v.URL)
	site.Must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// deliver sends a body to each server in turn until it has been acknowledged twice, as a sender that repeats itself would.
func (p *pair) deliver(path, body string) {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	for try, acknowledged := 0, 0; acknowledged < 2 && p.t.Context().Err() == nil; try++ {
		time.Sleep(40 * time.Millisecond)
		request, _ := http.NewRequestWithContext(p.t.Context(), "POST", p.servers[try%2].Load().URL+path, strings.NewReader(body))
		request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		if response, err := http.DefaultClient.Do(request); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusAccepted {
				acknowledged++
			}
		}
	}
}

func (p *pair) countRuns() int {
	list, err := runnerv1.NewRunnerServiceClient(p.dial()).ListRuns(p.t.Context(), &runnerv1.ListRunsRequest{PageSize: 500})
	site.Must(p.t, err)
	return len(list.GetRuns())
}

// settled gives the triggers once none has a firing that has yet to start, or a run that has yet to complete.
func (p *pair) settled(names []string) (all []*triggersv1.Trigger) {
	triggers := triggersv1.NewTriggerServiceClient(p.dial())
	for _, name := range names {
		site.Eventually(p.t, name+" to settle", func() bool {
			found, err := triggers.GetTrigger(p.t.Context(), &triggersv1.GetTriggerRequest{Name: name})
			site.Must(p.t, err)
			for _, f := range found.GetTrigger().GetFirings() {
				if f.GetState() != triggersv1.FiringState_FIRING_STATE_SKIPPED && f.GetRun().GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
					return false
				}
			}
			all = append(all, found.GetTrigger())
			return true
		})
	}
	return all
}

func TestEachFiringStartsOneRunWhileReplicasAreKilled(t *testing.T) {
	s, inbox := site.New(t), site.NewInbox(t)
	s.Setenv("SKEIN_DATABASE_URL", dbtest.StartPostgres(t).URL)
	s.Settings(`{"skein": {"notices": {"team": {"url": "` + inbox.URL + `", "on": "completed"}}}}`)
	s.Save("job", `return agent("work")`)
	p := &pair{site: s, t: t}
	p.restart(0)
	p.restart(1)

	// A trigger shows its last 50 firings, so the deliveries are spread over several.
	var names, paths []string
	triggers := triggersv1.NewTriggerServiceClient(p.dial())
	for i := range schedules + 2 {
		request := &triggersv1.CreateTriggerRequest{Spec: &triggersv1.Spec{Name: fmt.Sprint("t", i), Workflow: "job"}}
		if i < schedules {
			request.Spec.Schedule = &triggersv1.Schedule{Cron: "*/3 * * * * *"}
		} else {
			request.Spec.Webhook, request.Secret = &triggersv1.Webhook{}, secret
		}
		created, err := triggers.CreateTrigger(t.Context(), request)
		site.Must(t, err)
		if names = append(names, request.Spec.Name); i >= schedules {
			paths = append(paths, created.GetTrigger().GetWebhookPath())
		}
	}
	var delivered atomic.Bool
	go func() {
		for i := range firingsOfAKind {
			p.deliver(paths[i%len(paths)], fmt.Sprint(i))
		}
		delivered.Store(true)
	}()

	random, kills := rand.New(rand.NewPCG(1, 2)), 0
	site.Eventually(t, "enough firings", func() bool {
		time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
		p.restart(random.IntN(2))
		kills++
		return delivered.Load() && kills >= minKills && p.countRuns() >= 2*firingsOfAKind
	})
	triggers = triggersv1.NewTriggerServiceClient(p.dial())
	for _, name := range names[:schedules] {
		_, err := triggers.PauseTrigger(t.Context(), &triggersv1.PauseTriggerRequest{Name: name})
		site.Must(t, err)
	}

	fired, byCause := map[string]int{}, map[triggersv1.Cause]int{}
	for _, trigger := range p.settled(names) {
		for _, f := range trigger.GetFirings() {
			if f.GetRunId() != "" {
				fired[f.GetRunId()]++
				byCause[f.GetCause()]++
			}
		}
	}
	stored := map[string]int{}
	for run, err := range rpc.Runs(t.Context(), runnerv1.NewRunnerServiceClient(p.dial()), &runnerv1.ListRunsRequest{}) {
		site.Must(t, err)
		stored[run.GetId()]++
		inbox.Await("run.completed", run.GetId())
	}
	if diff := cmp.Diff(fired, stored); diff != "" {
		t.Errorf("firings (-) and runs (+) differ:\n%s", diff)
	}
	if got := byCause[triggersv1.Cause_CAUSE_WEBHOOK]; got != firingsOfAKind {
		t.Errorf("%d deliveries started %d runs", firingsOfAKind, got)
	}
	t.Logf("%d kills; runs by cause: %v; %d notices for %d runs", kills, byCause, len(inbox.All()), len(stored))
}
