package engine

import "time"

// pool runs calls in order, a limited number at once. A queued call costs no goroutine.
type pool struct {
	*core
	// run does one call's work, without mu.
	run            func(*call)
	limit, running int
	queue          []*call
	// wake reaches a goroutine that has run out of calls. It has grown the stack that a call needs, which a new one would have to.
	wake chan struct{}
}

func newPool(c *core, limit int32, run func(*call)) *pool {
	p := &pool{core: c, run: run, wake: make(chan struct{}), limit: max(1, int(limit))}
	c.life.onRelease = append(c.life.onRelease, p.dispatch)
	return p
}

func (p *pool) submit(calls []*call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, calls...)
	p.dispatch()
}

// dispatch needs mu.
func (p *pool) dispatch() {
	for waiting := len(p.queue); waiting > 0 && p.running < p.limit && p.life.admitting(); waiting-- {
		p.running++
		p.life.addWorker()
		select {
		case p.wake <- struct{}{}:
		default:
			go p.serve()
		}
	}
}

func (p *pool) serve() {
	const idleFor = time.Second
	for {
		p.work()
		select {
		case <-p.wake:
		case <-time.After(idleFor):
			return
		case <-p.life.ctx.Done():
			return
		}
	}
}

// work runs queued calls until none is left.
func (p *pool) work() {
	defer p.journal.Join()()
	for c := p.next(); c != nil; c = p.next() {
		p.run(c)
		p.outbox.deliver()
	}
}

func (p *pool) next() *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 || !p.life.admitting() {
		p.running--
		p.life.workerDone()
		return nil
	}
	c := p.queue[0]
	p.queue[0], p.queue = nil, p.queue[1:]
	return c
}
