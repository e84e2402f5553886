package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// command is an agent's command or a script's exec().
type command struct {
	env       *Env
	line, dir string
	argv      []string
	limit     time.Duration
	// skipped names the files that its searches were made to leave out.
	skipped []string
	// action is set by newAction.
	action *agentv1.Action
}

func newCommand(env *Env, line, dir string, limit time.Duration) *command {
	return &command{env: env, line: line, dir: dir, limit: limit, argv: []string{"bash", "--norc", "-c", "--", line}}
}

func (c *command) validate() error {
	if len(c.line) > rules.MaxCommandBytes {
		return errors.New("the command is over the limit of 128 KiB; put the long part in a file")
	}
	if strings.HasPrefix(c.argv[0], "-") {
		return errors.New("a program's name cannot start with a dash")
	}
	if strings.ContainsRune(c.line, 0) {
		return errors.New("the command holds a NUL character")
	}
	return nil
}

// newAction settles whether the command is confined, and gives the action that is then judged.
func (c *command) newAction(askOutside bool) *agentv1.Action {
	action := &agentv1.Action{
		Tool: rules.ToolShell, Kind: agentv1.ActionKind_ACTION_KIND_COMMAND,
		Summary: Summary(c.line), Root: c.env.Root, Command: c.line, Directory: c.dir,
		OutsideSandbox: askOutside, ReadOnlyAgent: c.env.ReadOnly,
	}
	action.Confinement = c.env.Policy.Confine(action)
	c.action = action
	// Whoever approves must see all of it.
	if action.Summary != c.line {
		action.Detail = c.line
	}
	if c.dir != fspath.Real(c.env.Root) {
		action.Detail = strings.TrimSpace("In " + c.dir + "\n" + action.Detail)
	}
	if askOutside && !c.confined() {
		action.Detail = strings.TrimSpace("Outside the sandbox\n" + action.Detail)
	}
	return action
}

func (c *command) confined() bool {
	return c.action.GetConfinement() != agentv1.Confinement_CONFINEMENT_UNSPECIFIED
}

// profile is nil for a command that runs outside the sandbox.
func (c *command) profile() *sandbox.Profile {
	if !c.confined() {
		return nil
	}
	writable := c.action.GetConfinement() == agentv1.Confinement_CONFINEMENT_WRITABLE
	return &sandbox.Profile{Root: fspath.Real(c.env.Root), Writable: writable, Policy: c.env.Policy}
}

// refusal records what the sandbox blocked, with the rule that would let the command have it, and gives advice for the model.
func (c *command) refusal(blocked string) (refusal *agentv1.Refusal, advice string) {
	if blocked == "" {
		return nil, ""
	}
	refusal = &agentv1.Refusal{Action: c.action, Reason: plaintext.Storable("the sandbox blocked " + blocked)}
	outside := c.env.Policy.Unconfined(c.action)
	decision := c.env.Policy.Decide(outside)
	if decision.Verdict == rules.Deny || outside.GetConfinement() == c.action.GetConfinement() {
		return refusal, fmt.Sprintf("(The sandbox blocked %s. This cannot be allowed here: go on without it, and say so.)", blocked)
	}
	refusal.AllowRule, refusal.Unanswered = decision.AllowRule, true
	const askOutside = "If the task needs that, run the same command again with outside_sandbox."
	return refusal, fmt.Sprintf("(The sandbox blocked %s. %s)", blocked, askOutside)
}

func (c *command) start(ctx context.Context, stdout, stderr io.Writer) (*sandbox.Process, error) {
	if info, err := os.Stat(c.dir); err != nil || !info.IsDir() || fspath.Real(c.dir) != c.dir {
		return nil, fmt.Errorf("the folder %s does not exist", c.dir)
	}
	// These would have a command mean something other than what the policy judged, or act on another checkout.
	environ := slices.DeleteFunc(slices.Clone(c.env.CommandEnv), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{
			"CDPATH", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "GREP_OPTIONS", "RIPGREP_CONFIG_PATH",
			"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
		}, name)
	})
	for i, entry := range environ {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			environ[i] = "PATH=" + c.searchPath(path)
		}
	}
	// Without the last, one agent's git status takes the lock that another's git add needs.
	environ = append(environ, "PWD="+c.dir, "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "GIT_OPTIONAL_LOCKS=0")
	if !c.confined() {
		var err error
		if environ, err = worktree.GuardGit(c.env.Policy.StateDir(), fspath.Real(c.env.Root), environ); err != nil {
			return nil, err
		}
	}
	return c.env.Launcher.Start(ctx, sandbox.Command{
		Argv: c.argv, Dir: c.dir, Env: environ, Stdout: stdout, Stderr: stderr, Profile: c.profile(),
	})
}

// searchPath keeps a read-only command from finding the project's own `ls` through a PATH entry such as ./bin.
func (c *command) searchPath(path string) string {
	if c.confined() {
		return path
	}
	if narrowed := c.env.Policy.SearchPath(path); narrowed != path && !c.env.Policy.Decide(c.action).Writes {
		return narrowed
	}
	return path
}

// ending is how a command ended.
type ending struct {
	process  *sandbox.Process
	exitCode int
	timedOut bool
}

// run waits for a slot, which does not count toward the time limit.
func (c *command) run(ctx context.Context, stdout, stderr io.Writer) (ending, error) {
	if slots := c.env.CommandSlots; slots != nil {
		if err := slots.Acquire(ctx, 1); err != nil {
			return ending{}, err
		}
		defer slots.Release(1)
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	process, err := c.start(limited, stdout, stderr)
	if err != nil {
		return ending{}, err
	}
	select {
	case <-process.Done():
		return ending{process: process, exitCode: process.Wait()}, ctx.Err()
	case <-time.After(c.limit):
		cancel()
		process.Wait()
		return ending{process: process, exitCode: timedOutCode, timedOut: true}, ctx.Err()
	}
}
