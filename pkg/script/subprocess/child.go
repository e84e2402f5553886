package subprocess

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"
)

// MaxMemory is how much a script may keep alive.
const MaxMemory = 512 << 20

// What a script's author is told about a limit.
const (
	OutOfMemory = "the script used more than 512 MiB of memory"
	OutOfStack  = "the script overflowed its stack: look for endless recursion or very deep nesting"
)

const (
	maxStack = 128 << 20
	// The kernel refuses the single huge allocation that no sampling could catch in time.
	maxMapped = 3 * MaxMemory

	sampleEvery = 20 * time.Millisecond
	// graceSamples is how long interrupted work has to report its own end, which can name a line.
	graceSamples = 10
	limitPrefix  = "limit: "
)

// Enter returns at once unless Start made this process for role. Then it runs
// work and exits. Call it from an init function: the child skips the inits that follow.
func Enter(role string, work func(*Watchdog)) {
	if len(os.Args) != 2 || os.Args[0] != role {
		return
	}
	cpu, err := time.ParseDuration(os.Args[1])
	if err != nil {
		return
	}
	debug.SetMaxStack(maxStack)
	// Where this is refused or ignored, the watchdog still enforces MaxMemory.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: maxMapped, Max: maxMapped})

	// Waiting in a blocked read would keep the runtime's monitor thread polling.
	if syscall.SetNonblock(syscall.Stdin, true) == nil {
		inherited := os.Stdin
		defer runtime.KeepAlive(inherited) // collecting it would close the descriptor
		os.Stdin = os.NewFile(uintptr(syscall.Stdin), inherited.Name())
	}

	w := &Watchdog{cpu: cpu, parent: os.Getppid(), gcPercent: usualGCPercent, wake: make(chan struct{}, 1)}
	go w.watch()
	// During init the main goroutine is tied to its thread, which slows every switch.
	go func() {
		work(w)
		syscall.Exit(0)
	}()
	select {}
}

// Watchdog ends the process when its work passes a limit or its parent dies.
// It sleeps while the work does: a child that waits for input sees the pipe close.
type Watchdog struct {
	cpu       time.Duration
	parent    int
	heap      heapState
	gcPercent int
	hurried   atomic.Bool
	wake      chan struct{}
	stretch   atomic.Uint64
	busy      atomic.Bool
	interrupt atomic.Pointer[func(cause string)]
}

// OnLimit sets a function that asks the work to stop. If it does not, the process exits.
func (w *Watchdog) OnLimit(interrupt func(cause string)) { w.interrupt.Store(&interrupt) }

// Begin starts a stretch of work, with a fresh allowance of CPU time.
func (w *Watchdog) Begin() {
	w.stretch.Add(1)
	w.busy.Store(true)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Hurry trades memory for speed, as suits work that will wait for nothing. Call it before the work allocates much.
func (w *Watchdog) Hurry() {
	w.hurried.Store(true)
	debug.SetGCPercent(hurriedGCPercent)
}

// End says that the process is about to wait for input.
func (w *Watchdog) End() { w.busy.Store(false) }

func (w *Watchdog) watch() {
	var stretch uint64
	var began time.Duration
	for {
		if !w.busy.Load() {
			<-w.wake
		}
		time.Sleep(sampleEvery)
		if os.Getppid() != w.parent {
			syscall.Exit(1)
		}
		w.checkMemory()
		if now := w.stretch.Load(); now != stretch {
			stretch, began = now, cpuTime()
		} else if cpuTime()-began > w.cpu {
			w.stop(w.outOfTime())
		}
	}
}

func (w *Watchdog) outOfTime() string {
	cause := fmt.Sprintf("the script used %v of CPU time without waiting for a call", w.cpu)
	// A script that allocates without end can spend its time on collections before it reaches MaxMemory.
	if live := readMetric("/gc/heap/live:bytes"); live > largeHeap {
		cause += fmt.Sprintf(", and holds %d MiB of memory", live>>20)
	}
	return cause + ": look for an endless loop or a runaway regular expression"
}

func (w *Watchdog) stop(cause string) {
	// Said first, in case the work crashes before it can stop.
	fmt.Fprintln(os.Stderr, limitPrefix+cause)
	if interrupt := w.interrupt.Load(); interrupt != nil {
		(*interrupt)(cause)
		for range graceSamples {
			time.Sleep(sampleEvery)
		}
	}
	syscall.Exit(1)
}

func (w *Watchdog) checkMemory() {
	heap := readMetric("/memory/classes/heap/objects:bytes")
	w.heap = heapState{
		live: readMetric("/gc/heap/live:bytes"), scanned: readMetric("/gc/scan/total:bytes"),
		wasLarge: w.heap.wasLarge || heap > largeHeap, hurried: w.hurried.Load(),
	}
	if percent := w.heap.gcPercent(); percent != w.gcPercent {
		w.gcPercent = percent
		debug.SetGCPercent(percent)
	}
	if heap > MaxMemory {
		runtime.GC()
		if readMetric("/gc/heap/live:bytes") > MaxMemory {
			w.stop(OutOfMemory)
		}
	}
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
