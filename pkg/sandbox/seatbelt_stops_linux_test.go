package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
	for script, want := range map[string]string{
		`sleep 0.1`:                      "",
		`kill -STOP $$`:                  "a write",
		stop + " || true":                "a write",
		"setsid -w " + stop + " || true": "a write",
		"(" + stop + " &) | cat":         "a write",
	} {
		process, g := start(script), newMac("/app", "/app").guard()
		go watchForStops(process, listFromProc, g.refusedUnknownWrite)
		if code, blocked := process.Wait(), g.blocked(""); code != 0 || blocked != want {
			t.Errorf("%s: exit code %d, blocked %q; want 0, %q", script, code, blocked, want)
		}
	}
	select {
	case <-stranger.Done():
		t.Error("another command's process was continued")
	default:
	}
}
