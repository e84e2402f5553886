package model

import (
	"net/http"
	"sync"
	"time"

	"github.com/skein/skein/pkg/telemetry"
)

// maxInFlight is the most agents that a run may have at once.
const maxInFlight = 4096

// Pool holds what a service's requests share: connections, a limiter for each
// endpoint, and what each model has turned out not to accept.
type Pool struct {
	// Patience may be changed before the first request.
	Patience Patience

	http     *http.Client
	mu       sync.Mutex
	limiters map[account]*limiter
	learned  map[deployment]*learned
	keys     map[string]*keyCommand

	stopSampling func()
}

// account is what a provider counts requests against.
type account struct{ url, credentials string }

// deployment is a model at an endpoint. What it accepts may differ by account.
type deployment struct {
	account
	model string
}

// Patience says how long failures are retried, counted from the endpoint's last good answer.
type Patience struct {
	// Backoff is the first delay. It doubles six times.
	Backoff time.Duration
	// Cold replaces Down for an endpoint that has never answered, and is probably misconfigured.
	Cold      time.Duration
	Down      time.Duration
	Throttled time.Duration
	// Quota is for a quota error that may or may not be about this minute alone.
	Quota time.Duration
	// Reset is the furthest announced reset that is waited for.
	Reset time.Duration
	// Warming is how long requests wait for another to put their common prefix in the provider's cache.
	Warming time.Duration
}

// writeBuffer fits an agent's first request, which then takes one system call.
const writeBuffer = 8 << 10

// NewPool returns a pool with no connection open.
func NewPool() *Pool {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: 20 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: maxInFlight,
		IdleConnTimeout:     45 * time.Second,
		// Compression would hold events back, and costs a window for each stream.
		DisableCompression: true,
		WriteBufferSize:    writeBuffer,
		ReadBufferSize:     2 << 10, // events are small
	}
	p := &Pool{
		Patience: Patience{
			Backoff: 250 * time.Millisecond, Cold: 5 * time.Second, Down: time.Minute,
			Throttled: 5 * time.Minute, Quota: 65 * time.Second, Reset: 24 * time.Hour, Warming: 4 * time.Second,
		},
		http:     &http.Client{Transport: transport, CheckRedirect: followSameOrigin},
		limiters: map[account]*limiter{},
		learned:  map[deployment]*learned{},
		keys:     map[string]*keyCommand{},
	}
	p.stopSampling = telemetry.Sample(p.sample)
	return p
}

// Close closes the idle connections.
func (p *Pool) Close() {
	p.stopSampling()
	p.http.CloseIdleConnections()
}

// followSameOrigin keeps keys and prompts from going wherever a redirect points.
func followSameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func (p *Pool) shared(d deployment) (*limiter, *learned) {
	a := d.account
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limiters[a] == nil {
		p.limiters[a] = &limiter{}
	}
	if p.learned[d] == nil {
		p.learned[d] = &learned{}
	}
	return p.limiters[a], p.learned[d]
}
