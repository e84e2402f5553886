package proc_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/pkg/proc"
)

// family starts descendants that all hold standard output: one in the group, one in a group of its
// own, and one that ignores SIGTERM. Each says so when it is in place.
const family = `
sh -c 'echo up; exec sleep 100' &
sh -c 'trap "" TERM; echo up; exec sleep 100' &
set -m
sh -c 'echo up; exec sleep 100' &
set +m
`

func spec(script string, stdout io.Writer) proc.Spec {
	return proc.Spec{Argv: []string{"bash", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}, Stdout: stdout}
}

// TestMain doubles as an owner to be killed.
func TestMain(m *testing.M) {
	script := os.Getenv("OWN_SCRIPT")
	if script == "" {
		os.Exit(m.Run())
	}
	if _, _, err := proc.EndMarker(os.Getenv("OWN_MARKER")); err != nil {
		panic(err)
	}
	for _, script := range []string{"true", script, "true"} {
		if _, err := proc.Start(context.Background(), spec(script, os.Stdout)); err != nil {
			panic(err)
		}
	}
	time.Sleep(time.Hour)
}

// witness is a pipe that the processes under test inherit. It ends only when all of them have.
type witness struct {
	*testing.T
	reader, writer *os.File
}

func newWitness(t *testing.T) witness {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reader.Close() })
	_ = reader.SetReadDeadline(time.Now().Add(time.Minute))
	return witness{t, reader, writer}
}

// endsAfter waits for that many processes, calls end, and waits for all to be gone.
func (w witness) endsAfter(processes int, end func()) {
	w.Helper()
	_ = w.writer.Close()
	lines := bufio.NewReader(w.reader)
	for range processes {
		if _, err := lines.ReadString('\n'); err != nil {
			w.Fatal(err)
		}
	}
	end()
	if _, err := io.ReadAll(lines); err != nil {
		w.Fatalf("a process is still running: %v", err)
	}
}

func TestOutputAndExitCode(t *testing.T) {
	for script, want := range map[string]int{"echo out; exit 3": 3, "echo out; kill -KILL $$": 137, "sleep 100 & echo out": 0} {
		var out strings.Builder
		process, err := proc.Start(t.Context(), spec(script, &out))
		if err != nil {
			t.Fatal(err)
		}
		if got := process.Wait(); got != want || out.String() != "out\n" {
			t.Errorf("%s: exit code %d, output %q", script, got, &out)
		}
	}
}

func TestCancellingEndsTheWholeFamily(t *testing.T) {
	w := newWitness(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := proc.Start(ctx, spec(family+"trap '' TERM; echo up; wait", w.writer)); err != nil {
		t.Fatal(err)
	}
	w.endsAfter(4, cancel)
}

func TestTheFamilyEndsWithItsLeader(t *testing.T) {
	w := newWitness(t)
	process, err := proc.Start(t.Context(), spec(family+"wait", w.writer))
	if err != nil {
		t.Fatal(err)
	}
	w.endsAfter(3, func() { _ = syscall.Kill(process.PID(), syscall.SIGKILL) })
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	w := newWitness(t)
	const (
		daemon   = `perl -MPOSIX -e '$| = 1; setsid; print "up\n"; sleep 100' &` + "\n"
		unmarked = `env -i /bin/sh -c 'echo up; exec /bin/sleep 100' &` + "\n"
	)
	owner := exec.Command(os.Args[0])
	marker := filepath.Join(t.TempDir(), `a \ $marker`)
	owner.Env, owner.Stdout = append(os.Environ(), "OWN_SCRIPT="+family+daemon+unmarked+"wait", "OWN_MARKER="+marker), w.writer
	owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = owner.Process.Kill(), owner.Wait() })
	w.endsAfter(5, func() { _ = syscall.Kill(-owner.Process.Pid, syscall.SIGKILL) })
	// The watcher makes the marker before it looks for the daemon.
	if _, err := os.Stat(marker); err != nil {
		t.Errorf("there is no end marker: %v", err)
	}
}

func BenchmarkStart(b *testing.B) {
	b.Run("watched", func(b *testing.B) {
		for b.Loop() {
			process, err := proc.Start(b.Context(), spec("true", io.Discard))
			if err != nil {
				b.Fatal(err)
			}
			process.Wait()
		}
	})
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			if _, err := exec.Command("bash", "-c", "true").Output(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestAFailedStartCheckPreventsTheStart(t *testing.T) {
	replaced := errors.New("replaced")
	ctx := proc.WithStartCheck(t.Context(), func() error { return replaced })
	var output strings.Builder
	if _, err := proc.Start(ctx, spec("echo ran", &output)); !errors.Is(err, replaced) || output.Len() > 0 {
		t.Errorf("Start gave %v and the output %q; want only the check's error", err, output.String())
	}
}
