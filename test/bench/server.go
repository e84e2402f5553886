package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/runstate"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// withServer runs `skein serve` for as long as use does.
func (r *rig) withServer(use func(pid int, address string) error) error {
	server, err := r.skein("serve", "--port", "0", "--json")
	if err != nil {
		return err
	}
	output, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	defer func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	}()
	var announced struct{ URL, Token string }
	if err := json.NewDecoder(output).Decode(&announced); err != nil {
		return fmt.Errorf("read the server's address: %w", err)
	}
	return use(server.Process.Pid, announced.URL+"?token="+url.QueryEscape(announced.Token))
}

func idleServer(r *rig) ([]float64, error) {
	var memory float64
	err := r.withServer(func(pid int, _ string) error {
		time.Sleep(2 * time.Second)
		memory = familyMemory(pid)
		return nil
	})
	return []float64{memory}, err
}

// history times `runs` and `show` on a small store and a large one. Filling the store is slow, so only the commands repeat.
func (b *bench) history(r *rig) ([]float64, error) {
	var times [][]float64
	for _, more := range []int{10, 9990} {
		var id string
		err := r.withServer(func(_ int, address string) (err error) {
			id, err = storeRuns(address, more)
			return err
		})
		if err != nil {
			return nil, err
		}
		medians, err := b.medians(func() (walls []float64, _ error) {
			for _, args := range [][]string{{"runs"}, {"show", id}} {
				command, err := r.skein(args...)
				if err != nil {
					return nil, err
				}
				spent, err := measure(command)
				if err != nil {
					return nil, err
				}
				walls = append(walls, spent.wall)
			}
			return walls, nil
		})
		if err != nil {
			return nil, err
		}
		times = append(times, medians)
	}
	small, large := times[0], times[1]
	return []float64{large[0], large[0] / small[0], large[1], large[1] / small[1]}, nil
}

// storeRuns has a server carry out n runs of one agent, and returns the id of one.
func storeRuns(address string, n int) (id string, _ error) {
	conn, err := rpc.Remote{}.Dial(address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	runner := runnerv1.NewRunnerServiceClient(conn)
	request := &runnerv1.StartRunRequest{Script: &runnerv1.Script{Name: "bench"}, ArgsJson: encode(job{lanes: 1, steps: 1}.args())}
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			started, err := runner.StartRun(ctx, request)
			if err != nil {
				return err
			}
			if i == 0 {
				id = started.GetRun().GetId()
			}
			return runstate.Wait(ctx, runner, started.GetRun().GetId(), func(*runnerv1.Run) {})
		})
	}
	err = group.Wait()
	return id, err
}
