// Package telemetry makes a process's logs, metrics and traces. Metrics and traces are
// off until they are started, and until then recording one allocates nothing.
package telemetry

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/skein/skein/pkg/secret"
)

// maxNames bounds the values of a label that scripts and settings choose.
const maxNames = 64

// measuring is nil while metrics are off.
var measuring atomic.Pointer[registry]

type registry struct {
	set *metrics.Set
	// Buckets, in seconds.
	quick, slow []float64

	mu       sync.Mutex
	names    map[string]map[string]string
	samplers map[*Sampler]struct{}
}

// StartMetrics turns metrics on, and returns what serves them to Prometheus. Call it before the services start.
func StartMetrics(version string) http.Handler {
	r := &registry{
		set: metrics.NewSet(), names: map[string]map[string]string{}, samplers: map[*Sampler]struct{}{},
		quick: []float64{.0005, .001, .005, .025, .1, .5, 2.5, 10},
		slow:  []float64{.1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
	}
	metrics.ExposeMetadata(true)
	r.set.NewGauge(series("skein_build_info", "version", plain(version)), nil).Set(1)
	// A rate misses the first event of a series that did not exist at zero.
	for _, status := range []string{"completed", "failed", "cancelled", "paused", "interrupted"} {
		r.add(series(runsEnded, "status", status), 0)
	}
	for _, outcome := range []string{"completed", "cached", "failed", "cancelled"} {
		r.add(series(agentsEnded, "outcome", outcome), 0)
	}
	measuring.Store(r)
	return r
}

func (r *registry) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	samplers := slices.Collect(maps.Keys(r.samplers))
	r.mu.Unlock()
	gauges := Gauges{r, metrics.NewSet()}
	for _, sample := range samplers {
		(*sample)(gauges)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	r.set.WritePrometheus(w)
	gauges.set.WritePrometheus(w)
	metrics.WriteProcessMetrics(w)
}

func (r *registry) add(series string, amount float64) {
	r.set.GetOrCreateFloatCounter(series).Add(amount)
}

func (r *registry) time(series string, buckets []float64, began time.Time) {
	r.set.GetOrCreatePrometheusHistogramExt(series, buckets).UpdateDuration(began)
}

// bounded gives the first maxNames values of a label, and "other" for the rest.
func (r *registry) bounded(label, value string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen := r.names[label]
	if seen == nil {
		seen = map[string]string{}
		r.names[label] = seen
	}
	if _, known := seen[value]; !known {
		if len(seen) >= maxNames {
			return "other"
		}
		seen[value] = plain(value)
	}
	return seen[value]
}

// plain makes an outside name fit for a label or a span: short, with nothing to escape.
func plain(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || strings.ContainsRune(`"\{}`, r) {
			return '_'
		}
		return r
	}, secret.Redact(name))
	return name[:min(len(name), 128)]
}

// series takes labels' names and values in turn.
func series(name string, labels ...string) string {
	text := append(make([]byte, 0, 128), name...)
	separator := byte('{')
	for pair := range slices.Chunk(labels, 2) {
		text = append(append(append(text, separator), pair[0]...), `="`...)
		text, separator = append(append(text, pair[1]...), '"'), ','
	}
	if len(labels) > 0 {
		text = append(text, '}')
	}
	return string(text)
}

// Sampler reports a part of the present state at each scrape. What several report adds up.
type Sampler func(Gauges)

// Sample calls a sampler at each scrape, until stop.
func Sample(sampler Sampler) (stop func()) {
	r := measuring.Load()
	if r == nil {
		return func() {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.samplers[&sampler] = struct{}{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.samplers, &sampler)
	}
}

// Gauges are the values of one scrape.
type Gauges struct {
	registry *registry
	set      *metrics.Set
}

// Add adds to a gauge. Its labels' values must be constants.
func (g Gauges) Add(name string, value int, labels ...string) {
	g.set.GetOrCreateGauge(series(name, labels...), nil).Add(float64(value))
}

// Endpoint adds to a gauge of a model's endpoint.
func (g Gauges) Endpoint(name, host string, value int) {
	g.Add(name, value, "endpoint", g.registry.bounded("endpoint", host))
}
