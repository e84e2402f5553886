package model

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

func TestAFanOutWaitsForOneRequestToBegin(t *testing.T) {
	const agents = 8
	var waiting, arrived sync.WaitGroup
	waiting.Add(agents - 1)
	arrived.Add(agents - 1)
	var e *endpoint
	e = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		waiting.Wait()
		equal(t, "requests before the first began", e.count(), 1)
		_, _ = io.WriteString(w, events(delta(`"content":"ok"`)))
		w.(http.Flusher).Flush()
		arrived.Wait() // the rest need not wait for its end
		_, _ = io.WriteString(w, events(finish("stop")))
	}, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		sayOK()(w, r)
	})
	e.pool.Patience.Warming = time.Hour
	var all sync.WaitGroup
	for i := range agents {
		all.Go(func() {
			prompt := user(strings.Repeat("shared ", 3000) + string(rune('a'+i)))
			_, err := e.ask(t, Request{Messages: []*agentv1.Message{prompt}, Observe: func(a Activity) {
				if a.Waiting {
					waiting.Done()
				}
			}})
			equal(t, "error", err, nil)
		})
	}
	all.Wait()
}

func TestWhoWaitsForAPrefix(t *testing.T) {
	const patience = 4 * time.Second
	long := strings.Repeat("x", 2*shortestWarmed)
	for name, tc := range map[string]struct {
		preamble, first, second string
		atMarks                 bool
		meanwhile               func(*warming)
		waits                   time.Duration
	}{
		"a long preamble":            {preamble: long, first: "a", second: "b", atMarks: true, waits: patience},
		"a short one":                {preamble: "x", first: "a", second: "a"},
		"prompts that differ early":  {first: "a" + long, second: "b" + long},
		"prompts that differ late":   {first: long + "a", second: long + "b", waits: patience},
		"the same, between marks":    {first: long + "a", second: long + "b", atMarks: true},
		"one prompt, between marks":  {first: long, second: long, atMarks: true, waits: patience},
		"a prefix that is cached":    {preamble: long, meanwhile: func(w *warming) { w.finish(true) }},
		"a first request that fails": {preamble: long, meanwhile: func(w *warming) { w.finish(false) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p prefixes
			enter := func(prompt string) *warming {
				keys := prefixKeys([]byte(tc.preamble), wire.MarshalAround(map[string]string{"text": ""}, prompt), tc.atMarks)
				own, err := p.enter(t.Context(), &Request{}, keys, patience)
				equal(t, "error", err, nil)
				return own
			}
			start, first := time.Now(), enter(tc.first)
			if tc.meanwhile != nil {
				tc.meanwhile(first)
			}
			enter(tc.second)
			equal(t, name, time.Since(start), tc.waits)
		})
	}
}
