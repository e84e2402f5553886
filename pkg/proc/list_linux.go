package proc

import (
	"os"
	"strconv"
)

// listMarked prints the ids of the processes that carry the watcher's mark.
const listMarked = `grep -ls "SKEIN_OWNER=$owner" /proc/[0-9]*/environ | cut -d/ -f3`

func allProcesses() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if name[0] <= '9' {
			if pid, err := strconv.Atoi(name); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
