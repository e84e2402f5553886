package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/test/internal/site"
)

type entrant struct {
	name  string
	start system
}

// peers are measured if their variable is set. start is given its value.
var peers = []struct {
	name, variable string
	start          func(value string, r *rig, j job) (*exec.Cmd, error)
}{
	{"LangGraph", "LANGGRAPH", langGraph},
	{"Qwen Code", "QWEN", qwenCode},
	{"Claude Code", "CLAUDE", claudeCode},
}

func langGraph(folder string, r *rig, j job) (*exec.Cmd, error) {
	program, err := os.ReadFile(site.Repo("test", "node", "langgraph-peer.mjs"))
	database := filepath.Join(r.root, "checkpoints.db")
	command := r.command("node", "--input-type=module", "--eval", string(program), encode(j.args()), database)
	// A program given as text finds its packages from the current folder.
	command.Dir = folder
	return command, err
}

func qwenCode(commandLine string, r *rig, _ job) (*exec.Cmd, error) {
	words := append(strings.Fields(commandLine), "--auth-type", "openai", "--allowed-tools", "workflow", "-p", launchPrompt)
	return r.command(words[0], words[1:]...), nil
}

func claudeCode(program string, r *rig, j job) (*exec.Cmd, error) {
	command := r.command(program, "-p", launchPrompt, "--allowedTools", "Workflow")
	command.Env = append(command.Env, "ANTHROPIC_BASE_URL="+r.modelURL, "ANTHROPIC_API_KEY=bench", "CLAUDE_CODE_TMPDIR="+r.root,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", fmt.Sprint("CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS=", j.args()["concurrency"]))
	return command, r.write(".claude/workflows/bench.js", workflow)
}

var entrants = sync.OnceValue(func() []entrant {
	all := []entrant{{"Skein", skein}}
	for _, peer := range peers {
		value := strings.TrimSpace(os.Getenv(peer.variable))
		if value == "" {
			log.Printf("%s is not set, so %s is not measured.", peer.variable, peer.name)
			continue
		}
		all = append(all, entrant{peer.name, process(func(r *rig, j job) (*exec.Cmd, error) { return peer.start(value, r, j) })})
	}
	return all
})

func (b *bench) compare() {
	t := b.table("Against the peers",
		"Work", "System", "Wall s", "CPU s", "Peak MiB", "First request KB", "CPU / Skein's", "Memory / Skein's")
	for _, work := range []struct {
		name string
		job  job
	}{
		{"One agent", job{lanes: 1, steps: 1}},
		{"1,000 agents side by side", job{lanes: 1000, steps: 1}},
		{"A chain of 200 agents", job{lanes: 1, steps: 200}},
		{"100 items through 3 stages, 2 tool calls each", job{lanes: 100, steps: 3, reads: 2}},
		{"64 agents that each read 20 files of 18 KB", job{lanes: 64, steps: 1, reads: 20, fileBytes: 18_000}},
		{"The same, each with files of its own", job{lanes: 64, steps: 1, reads: 20, fileBytes: 18_000, ownFiles: true}},
		{"1,000 agents on a 500 ms model, which needs 8 s", job{lanes: 1000, steps: 1, latency: 500 * time.Millisecond}},
	} {
		t.rows(work.name, func() ([][]string, error) { return b.compareOn(work.job) })
	}
}

// compareOn gives each system the job in turn, so that a busy spell on the machine touches them all.
func (b *bench) compareOn(j job) (rows [][]string, _ error) {
	const wall, cpu, peak, request, count = 0, 1, 2, 3, 4
	figures, err := b.medians(func() (all []float64, _ error) {
		for _, entrant := range entrants() {
			own, err := withRig(func(r *rig) ([]float64, error) {
				spent, seen, err := r.do(entrant.start, j)
				return []float64{wall: spent.wall, cpu: spent.cpu, peak: spent.resident, request: float64(seen.firstBytes) / 1000}, err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", entrant.name, err)
			}
			all = append(all, own...)
		}
		return all, nil
	})
	for own := range slices.Chunk(figures, count) {
		numbers := cells("%.2f|%.2f|%.0f|%.1f|%.1f|%.1f",
			own[wall], own[cpu], own[peak], own[request], own[cpu]/figures[cpu], own[peak]/figures[peak])
		rows = append(rows, append([]string{entrants()[len(rows)].name}, numbers...))
	}
	return rows, err
}
