package engine

import (
	"context"
	"slices"
	"sync"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/vm"
)

// outbox gives the script its results, each only once it is committed, so that
// the script never acts on something that a crash could lose.
type outbox struct {
	script  *vm.Process
	journal *journal.Writer
	// sending keeps settlements in order on their way to the script. It is taken before mu.
	sending sync.Mutex
	// waiting is in the order of journal positions. mu guards it.
	waiting []*scriptv1.Settlement
}

// add needs mu. The caller then calls deliver, without it.
func (o *outbox) add(settlement *scriptv1.Settlement) { o.waiting = append(o.waiting, settlement) }

// deliver commits, then sends the settlements that are now safe. A replay gives them in the same order.
func (o *outbox) deliver() {
	if o.journal.Commit(context.Background()) != nil {
		return // the supervisor stops the run
	}
	o.sending.Lock()
	defer o.sending.Unlock()
	if settlements := o.takeCommitted(); len(settlements) > 0 {
		o.send(&scriptv1.ToScript{Settlements: settlements})
	}
}

func (o *outbox) takeCommitted() []*scriptv1.Settlement {
	committed, _, _ := o.journal.Committed()
	o.journal.Group.Lock()
	defer o.journal.Group.Unlock()
	safe := slices.IndexFunc(o.waiting, func(s *scriptv1.Settlement) bool { return s.GetOrder() > committed })
	if safe < 0 {
		safe = len(o.waiting)
	}
	settlements := slices.Clone(o.waiting[:safe])
	o.waiting = slices.Delete(o.waiting, 0, safe)
	return settlements
}

func (o *outbox) send(message *scriptv1.ToScript) {
	_ = o.script.Send(message) // the listener learns why the process is gone
}
