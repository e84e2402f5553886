package main

import (
	"net/http"

	"golang.org/x/sync/errgroup"
)

// history times the commands and lists on a small store and on a large one, and gives each
// time on the large one, in ms, and then its ratio. Filling the store is slow, so only the reads repeat.
func (b *bench) history(r *rig) ([]float64, error) {
	var times [][]float64
	err := r.withServer(func(v *server) error {
		// The pages are as long in both stores, so that only the store's size differs.
		page := func(path string) system {
			return timed(func(job) (string, error) { return v.fetch(http.MethodGet, path, "") })
		}
		for _, more := range []int{10, 9990} {
			id, err := v.fill(more)
			if err != nil {
				return err
			}
			reads := []system{
				commandLine("runs"), commandLine("show", id),
				page("/v1/runs?pageSize=10"), page("/v1/sessions?size=10"), page("/v1/audit?pageSize=10"),
			}
			// Reads are quick, and so noisy: they get more rounds.
			medians, err := (&bench{runs: 5 * b.runs}).medians(func() (walls []float64, _ error) {
				for _, read := range reads {
					spent, err := read(r, job{})
					if err != nil {
						return nil, err
					}
					walls = append(walls, spent.wall)
				}
				return walls, nil
			})
			if err != nil {
				return err
			}
			times = append(times, medians)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var figures []float64
	for i, large := range times[1] {
		figures = append(figures, large*1000, large/times[0][i])
	}
	return figures, nil
}

// fill has the server carry out n runs of one agent and make n sessions, and returns the id of one run.
func (v *server) fill(n int) (id string, _ error) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			answer, err := v.overGRPC(job{lanes: 1, steps: 1})
			if err != nil {
				return err
			}
			if i == 0 {
				id = runIDPattern.FindString(answer)
			}
			_, err = v.fetch(http.MethodPost, "/v1/sessions", `{"sessionScope": "thread"}`)
			return err
		})
	}
	err := group.Wait()
	return id, err
}
