package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

var runIDPattern = regexp.MustCompile(`wf_[0-9a-f]+`)

// server is a running `skein serve`.
type server struct {
	URL, Token string

	pid    int
	runner runnerv1.RunnerServiceClient
}

// withServer runs `skein serve` for as long as use does.
func (r *rig) withServer(use func(*server) error) error {
	command, err := r.skein("serve", "--port", "0", "--json")
	if err != nil {
		return err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	defer func() {
		_ = command.Process.Signal(os.Interrupt)
		_ = command.Wait()
	}()
	v := &server{pid: command.Process.Pid}
	if err := json.NewDecoder(output).Decode(v); err != nil {
		return fmt.Errorf("read the server's address: %w", err)
	}
	conn, err := rpc.Remote{Token: v.Token}.Dial(v.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	v.runner = runnerv1.NewRunnerServiceClient(conn)
	return use(v)
}

// fetch reads a REST reply, or a stream, to its end. header has names and values in turn.
func (v *server) fetch(method, path, body string, header ...string) (string, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, v.URL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+v.Token)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return string(reply), err
}

func (v *server) overREST(j job) (string, error) { return v.runWith(j, object{}) }

// runWith adds fields to the request that starts the job.
func (v *server) runWith(j job, fields object) (string, error) {
	fields["script"], fields["args"] = object{"name": "bench"}, j.args()
	return v.finish("/v1/runs", fields)
}

// finish posts a request that sets a run going, follows its events, and gives its result.
func (v *server) finish(path string, request object) (string, error) {
	started, err := v.fetch(http.MethodPost, path, encode(request))
	if err != nil {
		return "", err
	}
	run := "/v1/runs/" + runIDPattern.FindString(started)
	// Only this attempt's events count, which follow the cursor that its start gave.
	after := cmp.Or(gjson.Get(started, "run.cursor").String(), "0")
	if _, err := v.fetch(http.MethodGet, run+"/events?after="+after, ""); err != nil {
		return "", err
	}
	return v.fetch(http.MethodGet, run+"/result", "")
}

// overGRPC gives the run's id, and then its result.
func (v *server) overGRPC(j job) (string, error) {
	ctx := context.Background()
	started, err := v.runner.StartRun(ctx, &runnerv1.StartRunRequest{Script: &runnerv1.Script{Name: "bench"}, ArgsJson: encode(j.args())})
	if err != nil {
		return "", err
	}
	id := started.GetRun().GetId()
	if err := rpc.WatchRun(ctx, v.runner, id, func([]*runnerv1.RunEvent) {}); err != nil {
		return "", err
	}
	ended, err := v.runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	return id + " " + ended.GetResultJson(), err
}

func idleServer(r *rig) ([]float64, error) {
	var idle memory
	err := r.withServer(func(v *server) error {
		time.Sleep(2 * time.Second)
		idle = familyMemory(v.pid)
		return nil
	})
	return []float64{idle.resident, idle.anonymous}, err
}
