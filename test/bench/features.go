package main

import (
	"cmp"
	"fmt"
	"strings"
)

// feature is a group of operations on one set-up, which grows with a size.
type feature struct {
	name string
	// size is the usual one, and about says what it counts, with %d for it.
	size  int
	about string
	setUp func(r *rig, v *server, size int) ([]operation, error)
	// once is set where preparing an operation takes so long that it is timed only once.
	once bool
}

// operation is one thing that a user asks for, in both interfaces.
type operation struct {
	name string
	// prepare runs before each timing, and is not timed. It gives the request.
	prepare func() (request, error)
	// each, if set, divides the time: the operation does that many things.
	each int
}

// request is an operation as a command and over REST. Either may be missing.
type request struct {
	command []string
	rest    func() (string, error)
	// want is in the answer to both.
	want string
}

// fixed is an operation that can be repeated as it is.
func fixed(name string, req request) operation {
	return operation{name: name, prepare: func() (request, error) { return req, nil }}
}

// features times each feature at its usual size and at ten times it.
func (b *bench) features() {
	t := b.table("Features", "Set-up", "Operation", "CLI ms", "At 10 times", "REST ms", "At 10 times", "CLI MiB at 10 times")
	for _, f := range allFeatures {
		t.rows(fmt.Sprintf("%s: "+f.about, f.name, f.size), func() (rows [][]string, _ error) {
			names, usual, err := b.timeFeature(f, f.size)
			if err != nil {
				return nil, err
			}
			_, large, err := b.timeFeature(f, 10*f.size)
			if err != nil {
				return nil, fmt.Errorf("at ten times the size: %w", err)
			}
			for i, name := range names {
				row := []string{name}
				for _, figure := range []float64{usual[i].command, large[i].command, usual[i].rest, large[i].rest, large[i].memory} {
					row = append(row, rounded(figure))
				}
				rows = append(rows, row)
			}
			return rows, nil
		})
	}
}

func rounded(figure float64) string {
	switch {
	case figure == 0:
		return "–"
	case figure < 1:
		return fmt.Sprintf("%.2f", figure)
	case figure < 10:
		return fmt.Sprintf("%.1f", figure)
	}
	return fmt.Sprintf("%.0f", figure)
}

// timing is an operation's milliseconds in each interface, and the command's peak of memory.
type timing struct{ command, rest, memory float64 }

// timeFeature has the commands open the store themselves, beside a server that is running on it.
func (b *bench) timeFeature(f feature, size int) (names []string, timings []timing, _ error) {
	if f.once {
		b = &bench{runs: 1}
	}
	_, err := withRig(func(r *rig) ([]float64, error) {
		return nil, r.withServer(func(v *server) error {
			operations, err := f.setUp(r, v, size)
			if err != nil {
				return err
			}
			for _, op := range operations {
				figures, err := b.medians(func() ([]float64, error) { return r.timeOperation(op) })
				if err != nil {
					return fmt.Errorf("%s: %w", op.name, err)
				}
				names, timings = append(names, op.name), append(timings, timing{figures[0], figures[1], figures[2]})
			}
			return nil
		})
	})
	return names, timings, err
}

// timeOperation gives the fields of a timing.
func (r *rig) timeOperation(op operation) ([]float64, error) {
	var spent [2]cost
	for i, overREST := range []bool{false, true} {
		req, err := op.prepare()
		switch {
		case err != nil:
		case overREST && req.rest != nil:
			spent[i], err = timed(func(job) (string, error) { return req.rest() })(r, job{})
		case !overREST && req.command != nil:
			spent[i], err = r.run(req.command...)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		if !strings.Contains(spent[i].stdout, req.want) {
			return nil, fmt.Errorf("the answer lacks %q: %.500s", req.want, spent[i].stdout)
		}
	}
	scale := 1000 / float64(cmp.Or(op.each, 1))
	return []float64{spent[0].wall * scale, spent[1].wall * scale, spent[0].resident}, nil
}

// ask gives a request's REST side.
func (v *server) ask(method, path, body string, header ...string) func() (string, error) {
	return func() (string, error) { return v.fetch(method, path, body, header...) }
}

// running is the request that carries out a job. The fields and the flags must say the same.
func (v *server) running(j job, fields object, flags ...string) request {
	return request{
		command: append([]string{"run", "bench", "--json", "--quiet", "--args", encode(j.args())}, flags...),
		rest:    func() (string, error) { return v.runWith(j, fields) },
		want:    j.answer(),
	}
}

var allFeatures = []feature{
	{name: "Changes", size: 5, about: "%d isolated agents edit 4 files each", setUp: changes, once: true},
	{name: "Reports", size: 100, about: "%d agents read 3 files of 6 KB each, and find 5 faults", setUp: reports},
	{name: "Moving", size: 100, about: "the same run of %d agents", setUp: moving},
	{name: "Reuse", size: 100, about: "the same run of %d agents", setUp: reusing},
	{name: "Spend", size: 3000, about: "%d totals over 30 days", setUp: spending},
	{name: "Tokens", size: 20, about: "%d people", setUp: tokens},
	{name: "Triggers", size: 20, about: "%d of them", setUp: triggers},
	{name: "Executors", size: 100, about: "%d calls of a program that answers at once", setUp: executors},
	{name: "Hooks", size: 100, about: "%d agents read a file", setUp: hooks},
	{name: "Instructions", size: 20, about: "%d rule files, half with `paths`", setUp: instructions},
}
