package doctorcmd

import (
	"strings"

	"github.com/skein/skein/pkg/executor"
	"github.com/skein/skein/pkg/executor/programs"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// checkExecutors has nothing to say where none is installed or chosen. It starts no program.
func checkExecutors(snapshot *configv1.Snapshot) (_ check, relevant bool) {
	const name = "executors"
	found := programs.Installed(snapshot)
	detail := "found " + strings.Join(found, ", ")
	if chosen := snapshot.GetDefaultExecutor(); chosen != "" {
		entry, err := executor.Find(snapshot, chosen)
		if err == nil {
			_, err = executor.Check(snapshot, entry)
		}
		if err != nil {
			return check{name, failed, err.Error(), "Mend that, or change the setting skein.executor."}, true
		}
		detail += "; " + chosen + " runs the agents of workflows"
	}
	return check{Name: name, Status: passed, Detail: detail}, len(found) > 0
}
