package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// scale measures Skein against itself, and its search tools against ripgrep.
func (b *bench) scale() error {
	repeated := func(measure func(*rig) ([]float64, error)) func() ([]float64, error) {
		return func() ([]float64, error) { return b.medians(func() ([]float64, error) { return withRig(measure) }) }
	}
	printHeader("Work", "Measured")
	for _, row := range []struct {
		name, format string
		measure      func() ([]float64, error)
	}{
		{"10,000 agents, against 1,000", "%.2f s and %.0f MiB: %.1fx the time, %.1fx the memory", repeated(tenfold)},
		{"2,000 agents in flight", "%.0f MiB, with %.0f requests open at once", repeated(inFlight)},
		{"Resuming 10,000 finished agents", "%.2f s, or %.2f of the time of running them", repeated(resumed)},
		{"The journal of 200 turns, against 100", "%.0f KB: %.2fx the size", repeated(journalGrowth)},
		{
			"10,000 stored runs, against 10", "`runs` %.3f s (%.1fx), `show` %.3f s (%.1fx)",
			func() ([]float64, error) { return withRig(b.history) },
		},
		{
			"grep_search on Go's source tree", "%.3f s: %.1fx ripgrep",
			repeated(searching(toolCall{"grep_search", object{"pattern": `func Parse\w*Duration`}}, "ParseDuration", "--line-number", `func Parse\w*Duration`)),
		},
		{
			"glob on Go's source tree", "%.3f s: %.1fx ripgrep",
			repeated(searching(toolCall{"glob", object{"pattern": "**/*_riscv64.s"}}, "asm_riscv64", "--files", "--glob", "**/*_riscv64.s")),
		},
		{"The server, idle", "%.0f MiB", repeated(idleServer)},
	} {
		if !b.only.MatchString(row.name) {
			continue
		}
		figures, err := row.measure()
		if errors.Is(err, exec.ErrNotFound) {
			log.Printf("%s is not measured: %v", row.name, err)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		values := make([]any, len(figures))
		for i, figure := range figures {
			values[i] = figure
		}
		fmt.Printf("| %s | %s |\n", row.name, fmt.Sprintf(row.format, values...))
	}
	return nil
}

func tenfold(r *rig) ([]float64, error) {
	small, _, smallErr := r.do(skein, job{lanes: 1000, steps: 1})
	large, _, err := r.do(skein, job{lanes: 10_000, steps: 1})
	return []float64{large.wall, large.memory, large.wall / small.wall, large.memory / small.memory}, cmp.Or(smallErr, err)
}

func inFlight(r *rig) ([]float64, error) {
	spent, seen, err := r.do(skein, job{lanes: 2000, steps: 1, concurrency: 2000, latency: 3 * time.Second})
	return []float64{spent.memory, float64(seen.peak)}, err
}

func resumed(r *rig) ([]float64, error) {
	work := job{lanes: 10_000, steps: 1}
	first, _, err := r.do(skein, work)
	if err != nil {
		return nil, err
	}
	id := regexp.MustCompile(`wf_[0-9a-f]+`).FindString(first.stdout)
	again, seen, err := r.do(func(r *rig, _ job) (*exec.Cmd, error) { return r.skein("resume", id, "--json") }, work)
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

// searching times one tool call as the model sees it, the journal and the next request included.
func searching(call toolCall, proof string, ripgrepArgs ...string) func(*rig) ([]float64, error) {
	return func(r *rig) ([]float64, error) {
		goroot, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			return nil, err
		}
		r.project = filepath.Join(strings.TrimSpace(string(goroot)), "src")
		ripgrep, err := measure(r.command("rg", append(ripgrepArgs, ".")...))
		if err != nil {
			return nil, err
		}
		_, seen, err := r.do(skein, job{lanes: 1, steps: 1, calls: []toolCall{call}, proof: proof})
		return []float64{seen.toolTime.Seconds(), seen.toolTime.Seconds() / ripgrep.wall}, err
	}
}
