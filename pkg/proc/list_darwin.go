package proc

import "golang.org/x/sys/unix"

// listMarked prints the ids of the processes that carry the watcher's mark. The brackets keep awk
// from finding itself.
const listMarked = `ps -xEww -o pid=,command= | awk "/SKEIN_OWNER[=]$owner/ { print \$1 }"`

func allProcesses() (pids []int) {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range processes {
		if pid := int(processes[i].Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}
