package engine

import (
	"cmp"
	"container/heap"
	"time"
)

// dryTimer is the longest that a dry run waits: long enough for a timeout to lose its race.
const dryTimer = 50 * time.Millisecond

// timers are the script's. They share one alarm, so that they fire in the order that JavaScript promises.
type timers struct {
	// made counts them by delay.
	made map[int64]int
	// queue keeps a cleared timer until it is due.
	queue timerQueue
	alarm *time.Timer
}

type timer struct {
	due  time.Time
	call *call
}

func (a *Attempt) setTimer(c *call, now time.Time) {
	delay := time.Duration(c.script.GetTimer().GetDelayMs()) * time.Millisecond
	if a.setup.DryRun {
		delay = min(delay, dryTimer)
	}
	t := &a.timers
	if heap.Push(&t.queue, timer{now.Add(delay), c}); t.queue[0].call == c {
		t.stop()
		t.alarm = time.AfterFunc(delay, a.fireTimers)
	}
}

func (a *Attempt) fireTimers() {
	defer a.deliver()
	a.mu.Lock()
	defer a.mu.Unlock()
	// While a run comes to rest its agents are held back, and a timeout must not win against them for good.
	if a.ending != nil {
		return
	}
	t := &a.timers
	for len(t.queue) > 0 && time.Until(t.queue[0].due) <= 0 {
		if c := heap.Pop(&t.queue).(timer).call; a.open[c.script.GetId()] != nil {
			a.start(c)
			a.finish(c, "")
		}
	}
	if len(t.queue) > 0 {
		t.alarm.Reset(time.Until(t.queue[0].due))
	}
}

func (t *timers) stop() {
	if t.alarm != nil {
		t.alarm.Stop()
	}
}

// timerQueue is a heap.Interface.
type timerQueue []timer

func (q timerQueue) Len() int      { return len(q) }
func (q timerQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *timerQueue) Push(x any)   { *q = append(*q, x.(timer)) }

func (q timerQueue) Less(i, j int) bool {
	x, y := q[i].call.script, q[j].call.script
	return cmp.Or(q[i].due.Compare(q[j].due), cmp.Compare(x.GetTimer().GetDelayMs(), y.GetTimer().GetDelayMs()), cmp.Compare(x.GetId(), y.GetId())) < 0
}

func (q *timerQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
