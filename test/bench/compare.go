package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/test/internal/site"
)

type entrant struct {
	name  string
	start system
}

func entrants() []entrant {
	all := []entrant{{"Skein", skein}}
	if folder := os.Getenv("LANGGRAPH"); folder != "" {
		all = append(all, entrant{"LangGraph", process(func(r *rig, j job) (*exec.Cmd, error) {
			program, err := os.ReadFile(site.Repo("test", "node", "langgraph-peer.mjs"))
			// A program given as text finds its packages from the current folder.
			command := r.command("node", "--input-type=module", "--eval", string(program), encode(j.args()), filepath.Join(r.root, "checkpoints.db"))
			command.Dir = folder
			return command, err
		})})
	} else {
		log.Print("LANGGRAPH is not set, so LangGraph is not measured.")
	}
	if words := strings.Fields(os.Getenv("QWEN")); len(words) > 0 {
		all = append(all, entrant{"Qwen Code", process(func(r *rig, _ job) (*exec.Cmd, error) {
			flags := []string{"--auth-type", "openai", "--allowed-tools", "workflow", "-p", launchPrompt}
			return r.command(words[0], slices.Concat(words[1:], flags)...), nil
		})})
	} else {
		log.Print("QWEN is not set, so Qwen Code is not measured.")
	}
	return all
}

// compare gives each system the same jobs, in turn, so that a busy spell on the machine touches them all.
func (b *bench) compare() error {
	systems := entrants()
	printHeader("Work", "System", "Wall s", "CPU s", "Peak MiB", "Without mapped files", "First request KB", "Wall against Skein", "Memory against Skein (without)")
	for _, work := range []struct {
		name string
		job  job
	}{
		{"One agent", job{lanes: 1, steps: 1}},
		{"1,000 agents side by side", job{lanes: 1000, steps: 1}},
		{"A chain of 200 agents", job{lanes: 1, steps: 200}},
		{"100 items through 3 stages, 2 tool calls each", job{lanes: 100, steps: 3, reads: 2}},
		{"1,000 agents on a 500 ms model (floor: 8 s)", job{lanes: 1000, steps: 1, latency: 500 * time.Millisecond}},
	} {
		if !b.only.MatchString(work.name) {
			continue
		}
		figures, err := b.medians(func() (all []float64, _ error) {
			for _, entrant := range systems {
				own, err := withRig(func(r *rig) ([]float64, error) {
					spent, seen, err := r.do(entrant.start, work.job)
					return []float64{spent.wall, spent.cpu, spent.resident, spent.anonymous, float64(seen.firstBytes) / 1000}, err
				})
				if err != nil {
					return nil, fmt.Errorf("%s on %s: %w", work.name, entrant.name, err)
				}
				all = append(all, own...)
			}
			return all, nil
		})
		if err != nil {
			return err
		}
		for i, own := range slices.Collect(slices.Chunk(figures, 5)) {
			fmt.Printf("| %s | %s | %.3f | %.3f | %.0f | %.0f | %.1f | %.1fx | %.1fx (%.1fx) |\n",
				work.name, systems[i].name, own[0], own[1], own[2], own[3], own[4], own[0]/figures[0], own[2]/figures[2], own[3]/figures[3])
		}
	}
	return nil
}
