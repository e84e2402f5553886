package runnerv1

import "cmp"

// RunsApprovedScripts reports whether only scripts that someone approved may run, because a model or a trigger started the run.
func (o *Origin) RunsApprovedScripts() bool { return o.GetModel() || o.GetTrigger() != "" }

// Folder is where the run's agents work: its checkout, or else its workspace.
func (r *Run) Folder() string { return cmp.Or(r.GetCheckout().GetPath(), r.GetWorkspace()) }
