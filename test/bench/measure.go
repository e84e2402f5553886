package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// cost is what a command and its descendants took: seconds, and memory at the peak.
type cost struct {
	wall, cpu float64
	memory
	// stdout is the start of what it printed, and printed how many bytes that was in all.
	stdout  string
	printed int
}

// output keeps only the start of what is written, since some commands print hundreds of megabytes.
type output struct {
	start strings.Builder
	size  int
}

func (o *output) Write(p []byte) (int, error) {
	const kept = 16 << 20
	if o.size += len(p); o.start.Len() < kept {
		o.start.Write(p)
	}
	return len(p), nil
}

// memory is in MiB. anonymous leaves out mapped files, which are mostly the program's text: the system can drop those.
type memory struct{ resident, anonymous float64 }

// measure runs a command to its end.
func measure(command *exec.Cmd) (cost, error) {
	var stdout output
	var stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	start := time.Now()
	if err := command.Start(); err != nil {
		return cost{}, err
	}
	ended, peak := make(chan struct{}), make(chan memory)
	go func() {
		var highest memory
		for {
			now := familyMemory(command.Process.Pid)
			highest = memory{max(highest.resident, now.resident), max(highest.anonymous, now.anonymous)}
			select {
			case <-ended:
				peak <- highest
				return
			// A short run needs close samples. On a long one they would only take CPU from it.
			case <-time.After(min(2*time.Millisecond+time.Since(start)/20, 20*time.Millisecond)):
			}
		}
	}()
	err := command.Wait()
	wall := time.Since(start)
	close(ended)
	state := command.ProcessState
	spent := cost{wall.Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), <-peak, stdout.start.String(), stdout.size}
	if err != nil {
		return spent, fmt.Errorf("%s: %w\n%s", command.Path, err, stderr.String()[max(stderr.Len()-2000, 0):])
	}
	return spent, nil
}

// familyMemory is what is resident in a process and its descendants. They share their program's
// pages, so only the largest set of mapped files counts. A process that has just gone reads as empty.
func familyMemory(pid int) memory {
	var private, mapped int
	for family := []string{strconv.Itoa(pid)}; len(family) > 0; family = family[1:] {
		folder := filepath.Join("/proc", family[0])
		if pages, err := os.ReadFile(filepath.Join(folder, "statm")); err == nil {
			var size, resident, files int
			_, _ = fmt.Sscan(string(pages), &size, &resident, &files)
			private, mapped = private+resident-files, max(mapped, files)
		}
		lists, _ := filepath.Glob(filepath.Join(folder, "task", "*", "children"))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			family = append(family, strings.Fields(string(children))...)
		}
	}
	page := float64(os.Getpagesize()) / (1 << 20)
	return memory{float64(private+mapped) * page, float64(private) * page}
}
