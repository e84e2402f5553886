package main

import (
	"log"
	"os/exec"
)

// cluster runs the benchmarks of test/cluster, with every process, PostgreSQL and Temporal on this machine.
func (b *bench) cluster() {
	costs := b.table("Several machines", "Set-up", "Milliseconds an agent, side by side", "In a chain")
	for _, row := range []struct{ name, mode string }{
		{"One process, SQLite", "embedded"},
		{"A process for each service, PostgreSQL", "split"},
		{"With Temporal, and room on the run's owner", "temporal"},
		{"With Temporal, every agent placed on another runner", "placed"},
	} {
		prefix := "/" + row.mode + " ms/agent-in-"
		clusterRow(costs, row.name, "%.2f|%.2f", "AgentCost", row.mode, prefix+"parallel", prefix+"a-chain")
	}
	sharing := b.table("Several machines: sharing a run", "Work", "Agents a second on one runner", "On three", "Times as many")
	const work = "240 agents of 500 ms, with room for 4 on each runner"
	clusterRow(sharing, work, "%.1f|%.1f|%.1f", "Runners", ".", "/1 agents/s", "/3 agents/s", "/3 x-one-runner")
}

// clusterRow shows figures of the sub-benchmarks that match a pattern. It says so if a program is missing.
func clusterRow(t *table, name, format, benchmark, pattern string, wanted ...string) {
	t.rows(name, func() ([][]string, error) {
		for _, program := range []string{"docker-compose", "initdb", "pg_ctl", "temporal"} {
			if _, err := exec.LookPath(program); err != nil {
				log.Printf("Left out %q: it needs %s on PATH.", name, program)
				return nil, nil
			}
		}
		figures, err := goBenchmark("./test/cluster", benchmark, 1, "-tags", "full", "-bench", "^Benchmark"+benchmark+"$/"+pattern)
		if err != nil {
			return nil, err
		}
		picked, err := pickFigures(figures, benchmark, wanted)
		return [][]string{cells(format, picked...)}, err
	})
}
