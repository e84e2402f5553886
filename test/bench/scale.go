package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"
)

// scale measures Skein against itself, and its search tools against ripgrep. A row that fails does not stop the others.
func (b *bench) scale() error {
	once := func(format string, measure func() ([]float64, error)) func() (string, error) {
		return func() (string, error) {
			figures, err := measure()
			values := make([]any, len(figures))
			for i, figure := range figures {
				values[i] = figure
			}
			return fmt.Sprintf(format, values...), err
		}
	}
	repeated := func(format string, measure func(*rig) ([]float64, error)) func() (string, error) {
		return once(format, func() ([]float64, error) { return b.medians(func() ([]float64, error) { return withRig(measure) }) })
	}
	var failures []error
	printHeader("Work", "Measured")
	for _, row := range []struct {
		name    string
		measure func() (string, error)
	}{
		{"10,000 agents, against 1,000", repeated("%.2f s and %.0f MiB (%.0f without mapped files): %.1fx the time, %.1fx the memory (%.1fx)", tenfold)},
		{"2,000 agents in flight", repeated("%.0f MiB (%.0f without mapped files), with %.0f requests open at once", inFlight)},
		{"Resuming 10,000 finished agents", repeated("%.2f s, or %.2f of the time of running them", resumed)},
		{"100 runs at once, 100 SSE watchers", once("No event lost; half arrive within %.1f ms, 99%% within %.1f ms", watchers)},
		{"The server after 1,000 runs, against 1", once("%.0f MiB against %.0f; %.0f goroutines against %.0f", thousandRuns)},
		{"The journal of 200 turns, against 100", repeated("%.0f KB: %.2fx the size", journalGrowth)},
		{"10,000 stored runs and sessions, against 10", once(
			"`runs` %.1f ms (%.1fx), `show` %.1f ms (%.1fx); over REST, a page of runs %.1f ms (%.1fx), of sessions %.1f ms (%.1fx), of the audit record %.1f ms (%.1fx)",
			b.history,
		)},
		{"A session of 50,000 events", once("Its projection opens in %.3f s; a change takes %.2f ms, against %.2f ms at 500 events", projection)},
		{"grep_search on Go's source tree", b.searching("Grep")},
		{"glob on Go's source tree", b.searching("Glob")},
		{"The server, idle", repeated("%.0f MiB (%.0f without mapped files)", idleServer)},
	} {
		if !b.only.MatchString(row.name) {
			continue
		}
		if text, err := row.measure(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", row.name, err))
		} else {
			fmt.Printf("| %s | %s |\n", row.name, text)
		}
	}
	return errors.Join(failures...)
}

func tenfold(r *rig) ([]float64, error) {
	small, _, smallErr := r.do(skein, job{lanes: 1000, steps: 1})
	large, _, err := r.do(skein, job{lanes: 10_000, steps: 1})
	return []float64{
		large.wall, large.resident, large.anonymous,
		large.wall / small.wall, large.resident / small.resident, large.anonymous / small.anonymous,
	}, cmp.Or(smallErr, err)
}

func inFlight(r *rig) ([]float64, error) {
	spent, seen, err := r.do(skein, job{lanes: 2000, steps: 1, concurrency: 2000, latency: 3 * time.Second})
	return []float64{spent.resident, spent.anonymous, float64(seen.peak)}, err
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

// journalGrowth compares how much the state folder grows. The first run only lays out the store.
func journalGrowth(r *rig) ([]float64, error) {
	var sizes [3]float64
	for i, turns := range []int{0, 100, 200} {
		if _, _, err := r.do(skein, job{lanes: 1, steps: 1, reads: turns}); err != nil {
			return nil, err
		}
		err := filepath.Walk(filepath.Join(r.root, "state"), func(_ string, file fs.FileInfo, err error) error {
			if err == nil && file.Mode().IsRegular() {
				sizes[i] += float64(file.Size())
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return []float64{(sizes[2] - sizes[1]) / 1000, (sizes[2] - sizes[1]) / (sizes[1] - sizes[0])}, nil
}
