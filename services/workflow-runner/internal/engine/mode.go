package engine

import "github.com/skein/skein/pkg/rules"

// Limit holds the calls that are not yet decided to the stricter of a mode and the one that the attempt began in.
// The summary has it too, so a recovery keeps it.
func (a *Attempt) Limit(mode string) {
	mode = rules.Stricter(mode, a.setup.Snapshot.GetPermissions().GetApprovalMode())
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed || mode == a.policy.Mode() {
		return
	}
	a.policy.SetMode(mode)
	a.tally.run.ApprovalMode = mode
	a.tally.announce()
}
