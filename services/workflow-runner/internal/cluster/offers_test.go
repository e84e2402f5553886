package cluster

import "testing"

func TestAnUnusedOfferServesTheAttemptsNextAgent(t *testing.T) {
	o, attempt := newOffers(), attemptID{"wf_1", 1}
	open := func(of attemptID, call, want uint32) (*ticket, agentID) {
		t.Helper()
		waiting := &ticket{over: make(chan struct{})}
		id := o.open(waiting, agentID{of, call})
		if id != (agentID{of, want}) {
			t.Fatalf("call %d got the offer %v; want number %d", call, id, want)
		}
		return waiting, id
	}

	_, first := open(attempt, 1, 1)
	o.close(first, true)
	open(attemptID{"wf_2", 1}, 2, 2)
	second, inherited := open(attempt, 2, 1)
	if o.ticketFor(first) != second {
		t.Error("the worker that came for the first offer did not get the second agent")
	}

	o.close(inherited, true)
	if o.ticketFor(first) != nil {
		t.Error("a worker got an agent that had gone")
	}
	_, third := open(attempt, 3, 3) // that worker has ended the offer
	o.close(third, false)
	open(attempt, 4, 4)
}
