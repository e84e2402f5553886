package main

import (
	"cmp"
	"fmt"
	"time"
)

// scale measures Skein against itself, and its search tools against ripgrep.
func (b *bench) scale() {
	t := b.table("At scale", "Work", "Measured")
	t.row("10,000 agents", b.repeated("%.2f s and %.0f MiB: %.1f times the time of 1,000, and %.1f times the memory", tenfold))
	t.row("2,000 agents in flight", b.repeated("%.0f MiB, with %.0f requests open at once", inFlight))
	t.row("Resuming 10,000 finished agents", b.repeated("%.2f s, or %.2f of the time of running them", resumed))
	t.row("A run that edits, among 50,000 untracked files", onceInRig("%.2f s of CPU, and %.2f s in all", manyUntrackedFiles))
	t.row("Ctrl-C with 9 GB of untracked files", b.repeated("%.2f s, and the run took %.2f s to get there", interruptAmongLargeFiles))
	t.row("100 runs at once, with 100 SSE watchers", once("No event lost; half arrive within %.0f ms, and 99%% within %.0f ms", watchers))
	t.row("A server, idle", b.repeated("%.0f MiB, of which %.0f are not the program's file", idleServer))
	t.row("A server after 1,000 runs", once("%.0f MiB against %.0f after one; %.0f goroutines against %.0f", thousandRuns))
	t.row("10,000 stored runs and sessions, against 10", once("`runs` %.0f ms (%.1f times), `show` %.0f ms (%.1f); a REST page of "+
		"runs %.1f ms (%.1f), of sessions %.1f ms (%.1f), of the audit record %.1f ms (%.1f)", b.history))
	t.row("A session of 50,000 events", once("Its view opens in %.3f s; a change takes %.2f ms, against %.2f ms at 500 events", projection))
	t.row("Looking up a stored reply", once("%.0f µs among 1,000,000, against %.0f µs among 1,000", replyLookUp))
	t.row("`grep_search` on Go's source tree", b.searching("Grep"))
	t.row("`glob` on Go's source tree", b.searching("Glob"))
}

func tenfold(r *rig) ([]float64, error) {
	small, _, smallErr := r.do(skein, job{lanes: 1000, steps: 1})
	large, _, err := r.do(skein, job{lanes: 10_000, steps: 1})
	return []float64{large.wall, large.resident, large.wall / small.wall, large.resident / small.resident}, cmp.Or(smallErr, err)
}

func inFlight(r *rig) ([]float64, error) {
	spent, seen, err := r.do(skein, job{lanes: 2000, steps: 1, concurrency: 2000, latency: 3 * time.Second})
	return []float64{spent.resident, float64(seen.peak)}, err
}

func resumed(r *rig) ([]float64, error) {
	work := job{lanes: 10_000, steps: 1}
	first, _, err := r.do(skein, work)
	if err != nil {
		return nil, err
	}
	id := runIDPattern.FindString(first.stdout)
	again, seen, err := r.do(commandLine("resume", id, "--json"), work)
	if err == nil && seen.requests > 0 {
		err = fmt.Errorf("the resume made %d requests", seen.requests)
	}
	return []float64{again.wall, again.wall / first.wall}, err
}
