package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein/skein/pkg/proc"
)

func listFromProc() (list []processState) {
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		text, _ := os.ReadFile(file)
		var p processState
		var state string
		_, _ = fmt.Sscan(string(text), &p.id)
		_, _ = fmt.Sscan(string(text[strings.LastIndex(string(text), ")")+1:]), &state, &p.parent)
		p.stopped = state == "T"
		list = append(list, p)
	}
	return list
}

// A process that stops itself stands for one that Seatbelt stops.
func TestAStoppedProcessIsNoticedAndGoesOn(t *testing.T) {
	start := func(script string) *proc.Process {
		process, err := proc.Start(t.Context(), proc.Spec{Argv: []string{"sh", "-c", script}, Env: os.Environ()})
		if err != nil {
			t.Fatal(err)
		}
		return process
	}
	const stop = `sh -c 'kill -STOP $$; exit 1' 2>/dev/null`
	stranger := start(stop)
	for script, want := range map[string]bool{
		`sleep 0.1`:                      false,
		`kill -STOP $$`:                  true,
		stop + " || true":                true,
		"setsid -w " + stop + " || true": true,
		"(" + stop + " &) | cat":         true,
	} {
		var denied atomic.Bool
		process := start(script)
		go watchForStops(process, listFromProc, func() { denied.Store(true) })
		if code := process.Wait(); code != 0 || denied.Load() != want {
			t.Errorf("%s: exit code %d, denied = %v; want 0, %v", script, code, denied.Load(), want)
		}
	}
	select {
	case <-stranger.Done():
		t.Error("another command's process was continued")
	default:
	}
}
