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

	"github.com/skein/skein/pkg/scripted"
	"github.com/skein/skein/test/internal/site"
)

const (
	runsAtOnce = 100
	steps      = 10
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
	must(b, err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	must(b, err)
	return kib / 1024
}
