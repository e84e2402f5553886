package runnerv1

// ReasonWorkspaceGone is the google.rpc.ErrorInfo reason that refuses to go on with a run whose folder no longer exists.
const ReasonWorkspaceGone = "workspace_gone"
