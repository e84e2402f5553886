package recorder

import (
	"time"

	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// meter adds up a turn's requests to the model, which go one at a time.
type meter struct {
	usage             *agentv1.Usage
	requests, replies int32
	lastSent          time.Time
	latency           time.Duration
}

func (m *meter) sent() { m.requests, m.lastSent = m.requests+1, time.Now() }

// received takes the usage of any message, which is nil unless the message is a reply.
func (m *meter) received(usage *agentv1.Usage) {
	if usage != nil && m.replies < m.requests {
		m.replies, m.latency = m.replies+1, m.latency+time.Since(m.lastSent)
	}
	m.usage = model.AddUsage(m.usage, usage)
}

// stats is nil if the model was not asked.
func (m *meter) stats() *sessionv1.RequestStats {
	if m.requests == 0 {
		return nil
	}
	return &sessionv1.RequestStats{
		TotalRequests: m.requests, TotalErrors: m.requests - m.replies, TotalLatencyMs: float64(m.latency.Milliseconds()),
	}
}
