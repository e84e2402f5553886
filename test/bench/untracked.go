package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// writer is a job whose agent changes a file. Skein then notes the state of the project, for a later resume to compare with.
var writer = job{lanes: 1, steps: 1, calls: []toolCall{{"run_shell_command", encode(object{"command": "date >> notes.txt"})}}}

func manyUntrackedFiles(r *rig) ([]float64, error) {
	err := r.giveEachTaskFiles(1, 1)
	for n := 0; n < 50_000 && err == nil; n++ {
		err = r.write(fmt.Sprintf("data/%d/%d.txt", n/100, n), fmt.Sprintln(n))
	}
	if err != nil {
		return nil, err
	}
	spent, _, err := r.do(skein, writer)
	return []float64{spent.cpu, spent.wall}, err
}

// interruptAmongLargeFiles times Ctrl-C once an agent has written. The files are sparse, so they take no room, and as long to read.
func interruptAmongLargeFiles(r *rig) ([]float64, error) {
	err := r.giveEachTaskFiles(1, 1)
	for n := range 9 {
		name := fmt.Sprint("video", n)
		err = cmp.Or(err, r.write(name, name), os.Truncate(filepath.Join(r.project, name), 1e9))
	}
	const script = `await exec('echo 1 > first.txt'); await exec('echo 2 > second.txt; sleep 600')`
	command, commandErr := r.skein("run", "slow")
	if err := cmp.Or(err, commandErr, r.save("slow", script)); err != nil {
		return nil, err
	}
	start := time.Now()
	if err := command.Start(); err != nil {
		return nil, err
	}
	reached := awaitFile(filepath.Join(r.project, "second.txt"))
	interrupted := time.Now()
	_ = command.Process.Signal(os.Interrupt)
	if err := command.Wait(); !reached || command.ProcessState.ExitCode() != 130 {
		return nil, errors.Join(errors.New("the run was not interrupted in its second command"), err)
	}
	return []float64{time.Since(interrupted).Seconds(), interrupted.Sub(start).Seconds()}, nil
}

func awaitFile(path string) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return false
}
