// Command bench measures whole skein processes against a scripted model on loopback, and prints Markdown tables.
//
//	go run ./test/bench [-runs 3] [-only regexp]
//
// It measures $SKEIN_BIN, or else a build of this checkout. The first table includes each peer that a variable names:
//
//	LANGGRAPH  a folder with the npm packages that test/node/langgraph-peer.mjs imports
//	QWEN       the command that starts Qwen Code, such as "node /path/to/cli-entry.js"
//
// Both peers try to reach the internet, so give them only loopback:
//
//	unshare -n sh -c 'ip link set lo up && go run ./test/bench'
//
// The rows for a busy server and for searches come from the Go benchmarks in test/rest and pkg/tools.
// Of the 10,000 stored runs, ten are carried out and the rest are copies of one.
// The cluster's figures come from those in test/cluster, which need PostgreSQL and Temporal, and are not run here.
//
// Memory is read from /proc, so it shows as 0 on other systems than Linux.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
)

// bench is one invocation.
type bench struct {
	runs int
	only *regexp.Regexp
}

func main() {
	log.SetFlags(0)
	b := &bench{only: regexp.MustCompile("")}
	flag.IntVar(&b.runs, "runs", 3, "report the median of `N` runs")
	flag.Func("only", "measure only the rows whose name matches this `regexp`", func(pattern string) (err error) {
		b.only, err = regexp.Compile(pattern)
		return err
	})
	flag.Parse()
	if b.runs < 1 {
		log.Fatal("-runs must be at least 1")
	}
	if err := errors.Join(b.compare(), b.interfaces(), b.scale(), b.reuse()); err != nil {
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

func printHeader(titles ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(titles, " | "), strings.Repeat("---|", len(titles)))
}
