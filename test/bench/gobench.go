package main

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/test/internal/site"
)

// goBenchmark runs a Go benchmark for a number of rounds, with any more flags of go test.
// Its figures are named like "/open/500 ns/op", or " p99-ms" with no sub-benchmark.
func goBenchmark(folder, name string, rounds int, flags ...string) (map[string]float64, error) {
	args := []string{"test", folder, "-run", "^$", "-bench", "^Benchmark" + name + "$", "-benchtime", fmt.Sprint(rounds, "x")}
	command := exec.Command("go", append(args, flags...)...)
	command.Dir = site.Repo()
	output, err := command.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	figures := map[string]float64{}
	result := regexp.MustCompile(`(?m)^Benchmark` + name + `(\S*?)(?:-\d+)?\s+\d+\s+(.*)$`)
	for _, line := range result.FindAllStringSubmatch(string(output), -1) {
		for pair := range slices.Chunk(strings.Fields(line[2]), 2) {
			if figures[line[1]+" "+pair[1]], err = strconv.ParseFloat(pair[0], 64); err != nil {
				return nil, err
			}
		}
	}
	return figures, nil
}

// goFigures picks figures from a Go benchmark.
func goFigures(folder, name string, rounds int, wanted ...string) ([]float64, error) {
	figures, err := goBenchmark(folder, name, rounds)
	if err != nil {
		return nil, err
	}
	return pickFigures(figures, name, wanted)
}

func pickFigures(figures map[string]float64, name string, wanted []string) ([]float64, error) {
	picked := make([]float64, len(wanted))
	for i, key := range wanted {
		var reported bool
		if picked[i], reported = figures[key]; !reported {
			return nil, fmt.Errorf("the benchmark %s did not report %q", name, key)
		}
	}
	return picked, nil
}

func watchers() ([]float64, error) {
	return goFigures("./test/rest", "Watchers", 1, " p50-ms", " p99-ms")
}

func thousandRuns() ([]float64, error) {
	return goFigures("./test/rest", "ThousandRuns", 1, " after-MiB", " before-MiB", " after-goroutines", " before-goroutines")
}

func projection() ([]float64, error) {
	times, err := goFigures("./test/rest", "Projection", 1, "/open/50000 ns/op", "/change/50000 ns/op", "/change/500 ns/op")
	if err != nil {
		return nil, err
	}
	return []float64{times[0] / 1e9, times[1] / 1e6, times[2] / 1e6}, nil
}

func replyLookUp() ([]float64, error) {
	times, err := goFigures("./services/workflow-runner/internal/journal", "FindReply", 50_000, "/1000000 cpu-ns/op", "/1000 cpu-ns/op")
	if err != nil {
		return nil, err
	}
	return []float64{times[0] / 1e3, times[1] / 1e3}, nil
}

// searching reports each search of a benchmark in pkg/tools, beside ripgrep if that is installed.
func (b *bench) searching(name string) measurement {
	return func() ([]string, error) {
		figures, err := goBenchmark("./pkg/tools", name, b.runs)
		var parts []string
		for _, key := range slices.Sorted(maps.Keys(figures)) {
			if search, own := strings.CutSuffix(key, "/skein ns/op"); own {
				part := fmt.Sprintf("%.0f ms", figures[key]/1e6)
				if ripgrep, installed := figures[search+"/ripgrep ns/op"]; installed {
					part += fmt.Sprintf(" (%.1f times ripgrep)", figures[key]/ripgrep)
				}
				parts = append(parts, part)
			}
		}
		return []string{strings.Join(parts, ", ")}, err
	}
}
