package runnerv1

// IsLive reports whether a process works on the run.
func (r *Run) IsLive() bool {
	return r.GetStatus() == RunStatus_RUN_STATUS_RUNNING || r.GetStatus() == RunStatus_RUN_STATUS_PAUSING
}

// IsSuspended reports whether the run was paused or interrupted, and so waits to be resumed.
func (r *Run) IsSuspended() bool {
	return r.GetStatus() == RunStatus_RUN_STATUS_PAUSED || r.GetStatus() == RunStatus_RUN_STATUS_INTERRUPTED
}
