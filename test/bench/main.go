// Command bench measures whole skein processes against a scripted model on loopback, and prints the tables of docs/performance.md.
//
//	go run ./test/bench [-runs 3] [-only regexp]
//
// -only is tried on "Heading: row", so it picks a table or single rows.
// It measures $SKEIN_BIN, or else a build of this checkout. The first table includes each peer that a variable names:
//
//	LANGGRAPH  a folder with the npm packages that test/node/langgraph-peer.mjs imports
//	QWEN       the command that starts Qwen Code, such as "node /path/to/cli-entry.js"
//	CLAUDE     the path of Claude Code's program
//
// The peers try to reach the internet, so give them only loopback:
//
//	unshare -n sh -c 'ip link set lo up && go run ./test/bench'
//
// Some rows come from the Go benchmarks of other packages, which it runs.
// Memory is read from /proc, so it shows as 0 on other systems than Linux.
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"regexp"
	"slices"
)

// bench is one invocation.
type bench struct {
	runs int
	only *regexp.Regexp
	// failures are the rows that could not be measured. One does not stop the others.
	failures []error
}

func main() {
	log.SetFlags(0)
	if slices.Contains(os.Args, executorArgument) {
		serveAsExecutor()
		return
	}
	b := &bench{only: regexp.MustCompile("")}
	flag.IntVar(&b.runs, "runs", 3, "report the median of `N` runs")
	flag.Func("only", `measure only the rows whose "Heading: row" matches this `+"`regexp`", func(pattern string) (err error) {
		b.only, err = regexp.Compile("(?i)" + pattern)
		return err
	})
	flag.Parse()
	if b.runs < 1 {
		log.Fatal("-runs must be at least 1")
	}
	for _, section := range []func(){
		b.compare,
		b.interfaces,
		b.scale,
		b.store,
		b.features,
		b.reuse,
		b.cluster,
	} {
		section()
	}
	if err := errors.Join(b.failures...); err != nil {
		log.Fatal(err)
	}
}

// medians repeats a measurement, and gives the median of each of its figures.
func (b *bench) medians(measure func() ([]float64, error)) ([]float64, error) {
	var rounds [][]float64
	for range b.runs {
		figures, err := measure()
		if err != nil {
			return nil, err
		}
		rounds = append(rounds, figures)
	}
	medians := make([]float64, len(rounds[0]))
	for i := range medians {
		var column []float64
		for _, figures := range rounds {
			column = append(column, figures[i])
		}
		slices.Sort(column)
		medians[i] = column[len(column)/2]
	}
	return medians, nil
}
