package runs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/executor"
	"github.com/skein/skein/pkg/executor/programs"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// checkWorkers refuses a run that has neither a model nor an executor to do its work.
func (p *preparation) checkWorkers(snapshot *configv1.Snapshot, policy *runnerv1.Policy, caps *runnerv1.Caps) error {
	if p.Run.GetReplay() != "" && policy.GetExecutor() == "" {
		snapshot.DefaultExecutor = "" // a recording has only the model's replies, whatever this machine's default is
	}
	needsNoModel := snapshot.GetModels().GetMissingEndpoint() != "" && p.mayUseExecutors(snapshot)
	switch {
	case snapshot.GetDefaultExecutor() != "" && !p.DryRun:
		return p.checkExecutor(snapshot, policy)
	case needsNoModel && !p.DryRun && p.Run.GetReplay() == "":
		return nil
	}
	return p.checkModel(snapshot, caps)
}

// checkExecutor refuses a run whose default executor cannot start.
func (p *preparation) checkExecutor(snapshot *configv1.Snapshot, policy *runnerv1.Policy) error {
	chosen, err := executor.Find(snapshot, snapshot.GetDefaultExecutor())
	if err != nil {
		return Invalid.errorf("%v", err)
	}
	chosen.Model = cmp.Or(chosen.GetModel(), policy.GetModel()) // also when the setting chose the executor
	if _, err := executor.Check(snapshot, chosen); err != nil {
		return Refused.errorf("%v", err)
	}
	return nil
}

// mayUseExecutors reports whether a run could do without a model. Its text cannot tell for sure,
// so a call that turns out to need the model pauses the run.
func (p *preparation) mayUseExecutors(snapshot *configv1.Snapshot) bool {
	source := strings.ToLower(p.Definition.GetSource() + p.Definition.GetArgsJson())
	isNamedExecutorType := func(kind *configv1.AgentType) bool {
		return kind.GetExecutor() != nil && strings.Contains(source, strings.ToLower(kind.GetName()))
	}
	if strings.Contains(source, "executor") || slices.ContainsFunc(snapshot.GetAgentTypes(), isNamedExecutorType) {
		return true
	}
	namesOneElsewhere := strings.Contains(source, "workflow(") || strings.Contains(source, "agenttype")
	return namesOneElsewhere && len(programs.Installed(snapshot)) > 0
}
