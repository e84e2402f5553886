package rest_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const (
	runsAtOnce = 100
	steps      = 10
	waiters    = 60
	// settleTime covers the two idle checks after which a server gives memory back.
	settleTime = 12 * time.Second
)

// BenchmarkWatchers has 100 runs go at once, each with a watcher, on a model
// that takes 200 ms. An event's delay runs from the time that the runner gave
// it to its arrival, and only events after the watcher connected count.
func BenchmarkWatchers(b *testing.B) {
	s := site.New(b)
	s.Model.On("step", scripted.Reply{Text: "done", Delay: 200 * time.Millisecond})
	v := serve(b, s)
	var delays []time.Duration
	for b.Loop() {
		gate := make(chan struct{})
		s.Model.Forget()
		s.Model.On("gate", scripted.Reply{Text: "open", Hold: gate})
		var watchers sync.WaitGroup
		each := make([][]time.Duration, runsAtOnce)
		for i := range runsAtOnce {
			events := v.stream(v.start(fmt.Sprintf(`await agent("gate"); for (let i = 0; i < %d; i++) { log(i); await agent("step " + i) }`, steps)) + "/events")
			watchers.Go(func() { each[i] = watch(b, events) })
		}
		s.Model.Wait("gate", runsAtOnce)
		close(gate)
		watchers.Wait()
		delays = append(delays, slices.Concat(each...)...)
	}
	slices.Sort(delays)
	for _, percent := range []int{50, 99} {
		b.ReportMetric(float64(delays[len(delays)*percent/100].Microseconds())/1000, fmt.Sprintf("p%d-ms", percent))
	}
}

// watch checks that every log line and result comes, in order, and gives their delays.
func watch(b *testing.B, events *stream) (delays []time.Duration) {
	var got, want []string
	for i := range steps {
		want = append(want, fmt.Sprint(i), fmt.Sprint("step ", i))
	}
	for f, ok := events.next(); ok; f, ok = events.next() {
		arrival := time.Now()
		var event struct {
			Log struct {
				Text string
				Time time.Time
			}
			Call struct {
				Prompt, Status string
				EndTime        time.Time
			}
		}
		if err := json.Unmarshal([]byte(f.body), &event); err != nil {
			b.Error(err)
		} else if event.Log.Text != "" {
			got, delays = append(got, event.Log.Text), append(delays, arrival.Sub(event.Log.Time))
		} else if event.Call.Status == "CALL_STATUS_COMPLETED" && event.Call.Prompt != "gate" {
			got, delays = append(got, event.Call.Prompt), append(delays, arrival.Sub(event.Call.EndTime))
		}
	}
	if !slices.Equal(got, want) {
		b.Errorf("%s gave %q", events.path, got)
	}
	return delays
}

// BenchmarkThousandRuns compares a server that has done one run with one that has done a thousand, a hundred at a time.
func BenchmarkThousandRuns(b *testing.B) {
	for b.Loop() {
		for name, total := range map[string]int{"before": 1, "after": 1000} {
			s := site.New(b)
			v := serve(b, s)
			b.ReportMetric(residentMiB(b, v), "idle-MiB")
			for done := 0; done < total; done += runsAtOnce {
				var watched []*stream
				for range min(runsAtOnce, total) {
					watched = append(watched, v.stream(v.start(twoSteps)+"/events"))
				}
				for _, events := range watched {
					events.until(`{"run": {"status": "RUN_STATUS_COMPLETED"}}`)
					events.rest()
				}
				s.Model.Forget()
			}
			v.client.CloseIdleConnections()
			time.Sleep(settleTime)
			b.ReportMetric(residentMiB(b, v), name+"-MiB")

			// Go answers SIGQUIT with its goroutines. A connection kept for the model has two, until it has been idle long enough.
			dump := v.stop(syscall.SIGQUIT).Stderr
			kept := strings.Count(dump, "created by net/http.(*Transport).dialConn ")
			own := len(regexp.MustCompile(`(?m)^created by `).FindAllString(dump, -1)) - strings.Count(dump, "\ncreated by runtime.") - kept
			b.ReportMetric(float64(own), name+"-goroutines")
			b.ReportMetric(float64(kept/2), name+"-model-connections")
		}
	}
}

func residentMiB(b *testing.B, v *server) float64 {
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(v.Cmd.Process.Pid)).Output()
	site.Must(b, err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	site.Must(b, err)
	return kib / 1024
}

// BenchmarkProjection opens the Session Workflow of a stored session, and
// gives the median time of a change, from a request that cancels an agent to the watcher. A twentieth of the
// session's tool calls are agents of the plan, and as many rewrite the plan.
// No turn runs meanwhile: the scripted model has no context limit, so a turn would send it megabytes.
func BenchmarkProjection(b *testing.B) {
	for _, length := range []int{500, 50_000} {
		s := site.New(b)
		s.Settings(planSettings)
		read := scripted.NewCall("read_file", map[string]string{"file_path": s.Write("note", "text")})
		twenty := append(slices.Repeat([]scripted.Call{read}, 18), explore("readme"), todos("in_progress", "pending").Calls[0])
		s.Model.On("plan it", todos("pending", "pending"), scripted.Use("exit_plan_mode", `{"plan": "Read."}`), scripted.Say("Approved."))
		s.Model.On("work", scripted.Reply{Calls: slices.Repeat(twenty, max(length/1000, 1))}, scripted.Say("Done."))
		s.Model.On("inspect", scripted.Say("Fine."))
		waiter := scripted.NewCall("agent", `{"description": "Wait", "prompt": "hang", "todo_id": "package"}`)
		s.Model.On("once more", scripted.Reply{Calls: slices.Repeat([]scripted.Call{waiter}, waiters)}, scripted.Say("Done."))
		s.Model.On("hang", scripted.Reply{Hang: true})

		v := serve(b, s)
		session := "/v1/sessions/" + v.session(`"approvalMode": "plan"`)
		events := v.stream(session + "/events")
		v.call("POST "+session+"/prompt", prompt("plan it")).want(200, "")
		v.call("POST "+session+"/permission/"+events.until(`{"type": "permission_request"}`).text("data.requestId"), choose("proceed_once")).want(200, "")
		for count := 0; count < length; {
			f, open := events.next()
			if count++; !open || f.has(`{"type": "turn_error"}`) {
				b.Fatalf("the session broke off: %s", f.body)
			} else if f.has(`{"type": "turn_complete"}`) {
				s.Model.Forget()
				v.call("POST "+session+"/prompt", prompt("work")).want(200, "")
			}
		}
		events.until(`{"type": "turn_complete"}`)
		v.stop(syscall.SIGTERM)

		v = serve(b, s)
		b.Run(fmt.Sprint("open/", length), func(b *testing.B) {
			for b.Loop() {
				v.get(session+"/workflow").want(200, "")
			}
		})
		b.Run(fmt.Sprint("change/", length), func(b *testing.B) {
			v.call("POST "+session+"/load", `{"limit": 1}`).want(200, "")
			events, view := v.stream(session+"/events?fromNow=true"), v.stream(session+"/workflow/events")
			view.until(`{"whole": true}`)
			var delays []time.Duration
			for b.Loop() {
				v.call("POST "+session+"/prompt", prompt("once more")).want(200, "")
				events.until(`{"type": "turn_complete"}`)
				s.Model.Forget()
				tasks := v.get(session + "/tasks")
				for range waiters {
					task := tasks.text(fmt.Sprintf("tasks.%d.id", len(delays)))
					start := time.Now()
					v.call("POST "+session+"/tasks/"+task+"/cancel", `{"kind": "agent"}`).want(200, `{"cancelled": true}`)
					view.until(`{"agents": [{"status": "AGENT_STATUS_CANCELLED"}]}`)
					delays = append(delays, time.Since(start))
				}
			}
			slices.Sort(delays)
			b.ReportMetric(float64(delays[len(delays)/2]), "ns/op")
		})
	}
}
