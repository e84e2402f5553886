package cluster

import (
	"slices"
	"sync"
)

// offers pairs the agents that wait for a runner with their offers: the workflows with which Temporal finds one.
//
// An agent that gets a slot on its owner first leaves its offer to the attempt's next agent. Otherwise a Temporal
// that has fallen behind would bring runners only for agents that need none any more, and never catch up.
// So an offer has the number of the call that made it, which may not be the one that it serves.
type offers struct {
	mu      sync.Mutex
	tickets map[agentID]*ticket
	// spare has the offers that no agent needs at present, the oldest first.
	spare map[attemptID][]uint32
}

func newOffers() *offers {
	return &offers{tickets: map[agentID]*ticket{}, spare: map[attemptID][]uint32{}}
}

// open gives a ticket a spare offer, or else the new one that is proposed.
func (o *offers) open(t *ticket, proposed agentID) agentID {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := proposed
	if spare := o.spare[id.attemptID]; len(spare) > 0 {
		id.Call, o.spare[id.attemptID] = spare[0], spare[1:]
	}
	o.tickets[id] = t
	return id
}

// close ends a ticket. Its offer is spare if no worker has finished it.
func (o *offers) close(id agentID, spare bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.tickets[id].over)
	delete(o.tickets, id)
	if spare {
		o.spare[id.attemptID] = append(o.spare[id.attemptID], id.Call)
	}
}

// ticketFor is asked when a worker comes. If it gives nil, the worker ends the offer, which is then no longer spare.
func (o *offers) ticketFor(id agentID) *ticket {
	o.mu.Lock()
	defer o.mu.Unlock()
	spare := o.spare[id.attemptID]
	if at := slices.Index(spare, id.Call); at >= 0 {
		o.spare[id.attemptID] = slices.Delete(spare, at, at+1)
	}
	return o.tickets[id]
}

// forget follows the end of an attempt.
func (o *offers) forget(id attemptID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.spare, id)
}
