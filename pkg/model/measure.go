package model

import (
	"errors"
	"net/url"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
	"github.com/skein/skein/pkg/telemetry"
)

// outcomeOf names how a try ended, for metrics and traces.
func outcomeOf(err error) string {
	if err == nil {
		return telemetry.OK
	}
	failed, ok := errors.AsType[*wire.Fault](err)
	if !ok {
		return telemetry.Stopped
	}
	return string(failed.Kind)
}

func (p *Pool) sample(gauges telemetry.Gauges) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for account, l := range p.limiters {
		address, err := url.Parse(account.url)
		if err != nil || address.Host == "" {
			continue
		}
		l.mu.Lock()
		gauges.Endpoint("skein_limiter_in_flight", address.Host, l.inFlight)
		gauges.Endpoint("skein_limiter_waiting", address.Host, l.queue.Len())
		gauges.Endpoint("skein_limiter_limit", address.Host, int(l.limit))
		gauges.Endpoint("skein_limiter_hold_seconds", address.Host, int(max(0, time.Until(l.heldUntil)+time.Second-1).Seconds()))
		l.mu.Unlock()
	}
}
