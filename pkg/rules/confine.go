package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/rules/internal/shell"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// The values of the setting skein.sandbox.
const (
	SandboxOff    = "off"
	SandboxAuto   = "auto"
	SandboxAlways = "always"
)

const (
	unconfined       = agentv1.Confinement_CONFINEMENT_UNSPECIFIED
	confinedReadOnly = agentv1.Confinement_CONFINEMENT_READ_ONLY
	confinedWritable = agentv1.Confinement_CONFINEMENT_WRITABLE
)

// Sandbox is what the policy needs to know of this machine's sandbox.
type Sandbox interface {
	// Check says why commands cannot be confined, and how to mend that; nil if they can.
	Check() error
	// NeedsExpressions is true for a sandbox that can enforce the rules about files only as Expressions.
	NeedsExpressions() bool
	// Access tells what a confined command that works in root can do with a real path outside it.
	Access(root, path string, writable bool) FileAccess
}

// UseSandbox lets the policy confine commands. Without it, it behaves as on a machine that has no sandbox.
func (p *Policy) UseSandbox(sandbox Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.sandbox = sandbox
}

func (j *judge) checkSandbox() error {
	if j.sandbox == nil {
		return errors.New("there is no sandbox here")
	}
	if err := j.sandbox.Check(); err != nil || !j.sandbox.NeedsExpressions() {
		return err
	}
	_, err := j.expressions("")
	return err
}

// Confine chooses where a command is to run. The choice goes into the action before Decide sees it, so
// that a command which is allowed only because it is confined cannot end up outside when the mode changes.
func (p *Policy) Confine(action *agentv1.Action) agentv1.Confinement {
	j := p.Within(action.GetLimits()).judge(action.GetRoot())
	confinement := unconfined
	switch j.sandboxMode {
	case SandboxAuto:
		confinement = j.confineIfItWouldAsk(action)
	case SandboxAlways:
		confinement = j.confineAlways(action)
	}
	if confinement != unconfined && j.checkSandbox() != nil {
		return unconfined
	}
	return confinement
}

// unasked is the most that a command gets without approval: what the file tools would.
func (j *judge) unasked(action *agentv1.Action) agentv1.Confinement {
	if (j.mode == ModeAutoEdit || j.mode == ModeYolo) && !action.GetReadOnlyAgent() {
		return confinedWritable
	}
	return confinedReadOnly
}

func (j *judge) confineIfItWouldAsk(action *agentv1.Action) agentv1.Confinement {
	yolo := j.mode == ModeYolo
	if action.GetOutsideSandbox() || yolo && !action.GetReadOnlyAgent() {
		return unconfined
	}
	if yolo {
		j.mode = ModeDefault // for a read-only agent, yolo does not stand in for an allow rule
	}
	c := j.forecast(action)
	wouldRun := c.outside().Verdict == Allow && (!c.writes || j.mode != ModePlan)
	switch {
	case !yolo && !c.writes && c.usesProjectsPrograms() && c.fitsSandbox():
		return confinedReadOnly
	case wouldRun, yolo && !c.writes:
		return unconfined
	case yolo, c.fitsSandbox() && !j.keepAsking:
		return j.unasked(action)
	}
	return unconfined
}

func (j *judge) confineAlways(action *agentv1.Action) agentv1.Confinement {
	c := j.forecast(action)
	wouldAsk := c.outside().Verdict != Allow
	switch {
	case !c.writes, j.mode == ModePlan, action.GetReadOnlyAgent():
		return confinedReadOnly
	case wouldAsk && c.fitsSandbox() && !j.keepAsking && !action.GetOutsideSandbox():
		return j.unasked(action)
	}
	return confinedWritable
}

// forecast judges a command for Confine. It asks git about a plain read-only command only if the answer could have it
// confined: when the repository runs a program, or when the files that it would print may turn out to be unknown.
func (j *judge) forecast(action *agentv1.Action) *commandJudge {
	c := j.newCommandJudge(action.GetCommand(), cmp.Or(action.GetDirectory(), j.root))
	needsPreview := slices.ContainsFunc(c.script.Steps, func(step *shell.Step) bool {
		return slices.ContainsFunc(step.Git, func(git shell.Git) bool {
			return git.Args != nil || git.Unpredictable || j.gitRunsProgram(git.Dir)
		})
	})
	c.writable, c.skipsPreview = j.unasked(action) == confinedWritable, !c.writes && !needsPreview
	c.examine()
	return c
}

// gitRunsProgram reports whether the repository names a program such as a filter. The answer may be old, as Decide checks again.
func (j *judge) gitRunsProgram(dir string) bool {
	key := j.twin(dir)
	if known, ok := j.gitPrograms.Load(key); ok {
		return known.(bool)
	}
	preview, _ := previewGit(shell.Git{Dir: dir}) // Decide deals with a failure
	j.gitPrograms.Store(key, preview.Program != "")
	return preview.Program != ""
}

// placedCommand decides a command in the place that Confine chose.
func (j *judge) placedCommand(action *agentv1.Action) (d Decision, writes bool) {
	confinement := action.GetConfinement()
	if j.sandboxMode != SandboxAuto && j.sandboxMode != SandboxAlways {
		return j.command(action.GetCommand(), cmp.Or(action.GetDirectory(), j.root))
	}
	if j.mode == ModeYolo && action.GetReadOnlyAgent() && action.GetOutsideSandbox() {
		j.mode = ModeDefault
	}
	c := j.newCommandJudge(action.GetCommand(), cmp.Or(action.GetDirectory(), j.root))
	c.writable = j.unasked(action) == confinedWritable
	c.examine()
	d = c.outside()
	runsUnasked := c.fitsSandbox() && !action.GetOutsideSandbox() && j.mode != ModeYolo && !j.keepAsking

	switch {
	case confinement == unconfined && j.sandboxMode == SandboxAlways:
		return d.and(deny("skein.sandbox is always, and %v", cmp.Or(j.checkSandbox(), errMustBeConfined))), c.writes
	case confinement == unconfined:
		wouldNotRun := d.Verdict == Ask || c.writes && j.mode == ModePlan
		if runsUnasked && wouldNotRun {
			d = j.adviseSandbox(d, c.writes)
		} else if d.Verdict == Ask && action.GetOutsideSandbox() {
			d.Reason = "running it outside the sandbox needs approval"
		}
		return d, c.writes
	case action.GetOutsideSandbox() && confinement <= j.unasked(action):
		return deny("skein.sandbox is always, and %v", errMustBeConfined), c.writes
	case runsUnasked && confinement <= j.unasked(action):
		return Decision{}, c.writes && confinement == confinedWritable
	}
	return d, c.writes && (confinement == confinedWritable || j.mode == ModePlan)
}

var errMustBeConfined = errors.New("no command may run outside the sandbox")

// adviseSandbox adds to a decision that the command would have run, had this machine a sandbox.
func (j *judge) adviseSandbox(d Decision, writes bool) Decision {
	if j.sandbox == nil {
		return d
	}
	if problem := j.checkSandbox(); problem != nil {
		if writes && j.mode == ModePlan {
			d = d.and(refusedByPlan())
		}
		d.Reason += fmt.Sprintf(" (it would run unasked in the sandbox, but %v)", problem)
	}
	return d
}

// Unconfined gives the same action as a request to run it outside the sandbox.
func (p *Policy) Unconfined(action *agentv1.Action) *agentv1.Action {
	outside := proto.CloneOf(action)
	outside.OutsideSandbox = true
	outside.Confinement = p.Confine(outside)
	return outside
}

// Reconsider decides a refused action as if it were proposed now, when a command may be confined in another way.
// One that the sandbox blocked counts as allowed only if it would now get more than it had.
func (p *Policy) Reconsider(refused *agentv1.Action) Decision {
	if refused.GetKind() != agentv1.ActionKind_ACTION_KIND_COMMAND {
		return p.Decide(refused)
	}
	action := proto.CloneOf(refused)
	action.Confinement = p.Confine(action)
	if action.Confinement != unconfined && action.Confinement <= refused.GetConfinement() {
		action = p.Unconfined(action)
	}
	return p.Decide(action)
}
