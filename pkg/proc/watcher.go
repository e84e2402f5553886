package proc

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// watcherScript keeps a list of process groups from "+ id" and "- id" lines. Its input ends when
// Skein does, however that happens. It then kills the groups, and after them every process that
// has its mark in its environment, which catches those that left their group. Lines with ">" and "<"
// name the end marker and count those who want it. It is a shell script because a second copy of Skein would
// take twenty times the memory.
const watcherScript = `
trap '' HUP INT TERM
groups=' ' wanted=0
while read -r sign id; do
	case "$sign $groups" in
	">"*) wanted=$((wanted + 1)) marker=$id ;;
	"<"*) wanted=$((wanted - 1)) ;;
	+*) groups="$groups$id " ;;
	*" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
	esac
done
for id in $groups; do kill -KILL "-$id"; done
[ "$wanted" -eq 0 ] || (set -C; : >"$marker")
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
	// endMarker is the file that it makes once it has killed them. The first caller of EndMarker names it.
	endMarker   string
	namedMarker sync.Once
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

// EndMarker has a file made if this process dies before it has called release. The file's time then says when its
// children were ended, which the process itself could not record. A process has one such file, at the first path proposed.
func EndMarker(proposed string) (path string, release func(), err error) {
	if strings.Contains(proposed, "\n") {
		return "", nil, fmt.Errorf("the path %q has a line break", proposed)
	}
	w, err := currentWatcher()
	if err != nil {
		return "", nil, err
	}
	w.namedMarker.Do(func() { w.endMarker = proposed })
	if _, err := fmt.Fprintln(w.pipe, ">", w.endMarker); err != nil {
		return "", nil, fmt.Errorf("write to the process watcher: %w", err)
	}
	return w.endMarker, func() { _, _ = fmt.Fprintln(w.pipe, "<") }, nil // a watcher that is gone makes no file
}
