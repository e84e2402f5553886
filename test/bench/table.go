package main

import (
	"fmt"
	"log"
	"strings"
)

// table prints rows as they are measured, under the heading that it has in docs/performance.md.
type table struct {
	bench   *bench
	heading string
	columns []string
	started bool
}

func (b *bench) table(heading string, columns ...string) *table {
	return &table{bench: b, heading: heading, columns: columns}
}

// A measurement gives the cells of a row, after its name.
type measurement func() ([]string, error)

// row measures a row and prints it, unless -only leaves it out.
func (t *table) row(name string, measure measurement) {
	t.rows(name, func() ([][]string, error) {
		cells, err := measure()
		return [][]string{cells}, err
	})
}

// rows is row for several that share a name.
func (t *table) rows(name string, measure func() ([][]string, error)) {
	fullName := t.heading + ": " + name
	if !t.bench.only.MatchString(fullName) {
		return
	}
	rows, err := measure()
	if err != nil {
		log.Printf("%s failed.", fullName)
		t.bench.failures = append(t.bench.failures, fmt.Errorf("%s: %w", fullName, err))
		return
	}
	if !t.started {
		t.started = true
		fmt.Printf("\n## %s\n\n| %s |\n|%s\n", t.heading, strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
	}
	for _, cells := range rows {
		fmt.Printf("| %s | %s |\n", name, strings.Join(cells, " | "))
		name = ""
	}
}

// cells formats figures, and starts a new cell at each "|".
func cells(format string, figures ...float64) []string {
	values := make([]any, len(figures))
	for i, figure := range figures {
		values[i] = figure
	}
	return strings.Split(fmt.Sprintf(format, values...), "|")
}

// once is for figures that are counts, take long, or are medians already.
func once(format string, measure func() ([]float64, error)) measurement {
	return func() ([]string, error) {
		figures, err := measure()
		return cells(format, figures...), err
	}
}

// onceInRig is once, in a fresh rig.
func onceInRig(format string, measure func(*rig) ([]float64, error)) measurement {
	return once(format, func() ([]float64, error) { return withRig(measure) })
}

// repeated gives the medians of a measurement, each run of which has a fresh rig.
func (b *bench) repeated(format string, measure func(*rig) ([]float64, error)) measurement {
	return once(format, func() ([]float64, error) { return b.medians(func() ([]float64, error) { return withRig(measure) }) })
}
