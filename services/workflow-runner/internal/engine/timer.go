package engine

import (
	"cmp"
	"container/heap"
	"time"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// dryTimer is the longest that a dry run waits: long enough for a timeout to lose its race.
const dryTimer = 50 * time.Millisecond

// timers is the kind of setTimeout(). They share one alarm, so that they fire in the order that JavaScript promises.
type timers struct {
	*core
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

func (*timers) describe(*scriptv1.Call) (runnerv1.CallKind, string) {
	return runnerv1.CallKind_CALL_KIND_UNSPECIFIED, ""
}

func (t *timers) key(sc *scriptv1.Call) (resume.Key, error) {
	delay := sc.GetTimer().GetDelayMs()
	t.made[delay]++
	return resume.TimerKey(delay, t.made[delay]), nil
}

func (t *timers) admit(calls []*call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, c := range calls {
		delay := time.Duration(c.script.GetTimer().GetDelayMs()) * time.Millisecond
		if t.setup.DryRun {
			delay = min(delay, dryTimer)
		}
		heap.Push(&t.queue, timer{now.Add(delay), c})
	}
	t.setAlarm()
}

// setAlarm needs mu.
func (t *timers) setAlarm() {
	t.stop()
	if len(t.queue) > 0 {
		t.alarm = time.AfterFunc(time.Until(t.queue[0].due), t.fire)
	}
}

func (t *timers) fire() {
	defer t.outbox.deliver()
	t.mu.Lock()
	defer t.mu.Unlock()
	// While a run comes to rest its agents are held back, and a timeout must not win against them for good.
	if t.life.ending != nil {
		return
	}
	for len(t.queue) > 0 && time.Until(t.queue[0].due) <= 0 {
		if c := heap.Pop(&t.queue).(timer).call; t.calls.open[c.script.GetId()] != nil {
			t.calls.start(c)
			t.calls.finish(c, "")
		}
	}
	t.setAlarm()
}

// stop needs mu.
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
	byDelay := cmp.Compare(x.GetTimer().GetDelayMs(), y.GetTimer().GetDelayMs())
	return cmp.Or(q[i].due.Compare(q[j].due), byDelay, cmp.Compare(x.GetId(), y.GetId())) < 0
}

func (q *timerQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
