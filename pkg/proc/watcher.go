package proc

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watcherScript keeps a list of process groups from "+ id" and "- id" lines. Its input ends when
// Skein does, however that happens. It then kills the groups, and after them every process that
// has its mark in its environment, which catches those that left their group. It is a shell script
// because a second copy of Skein would take twenty times the memory.
const watcherScript = `
trap '' HUP INT TERM
groups=' '
while read -r sign id; do
	case "$sign $groups" in
	+*) groups="$groups$id " ;;
	*" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
	esac
done
for id in $groups; do kill -KILL "-$id"; done
for round in 1 2 3; do
	marked=$(` + listMarked + `)
	[ -n "$marked" ] || break
	kill -KILL $marked
done
`

// watcher is the one process that watches over all of this one's children.
type watcher struct {
	pipe *os.File
	// mark goes into each child's environment.
	mark string
}

var watching struct {
	sync.Mutex
	current *watcher
}

func currentWatcher() (*watcher, error) {
	watching.Lock()
	defer watching.Unlock()
	if watching.current != nil {
		return watching.current, nil
	}
	input, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	id := rand.Text()
	cmd := exec.Command("/bin/sh", "-c", watcherScript, "skein-watcher")
	cmd.Stdin, cmd.Dir = input, "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "owner=" + id}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a signal to Skein's group
	if err := cmd.Start(); err != nil {
		_ = pipe.Close()
		return nil, fmt.Errorf("start the process watcher: %w", err)
	}
	watching.current = &watcher{pipe: pipe, mark: "SKEIN_OWNER=" + id}
	go func() {
		_ = cmd.Wait() // only if someone killed it; the next child gets a new one
		watching.Lock()
		defer watching.Unlock()
		watching.current = nil
	}()
	return watching.current, nil
}

// forget keeps the watcher from killing a stranger that is later given the same id.
func (w *watcher) forget(group int) {
	_, _ = fmt.Fprintln(w.pipe, "-", group)
}
