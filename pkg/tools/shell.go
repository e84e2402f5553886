package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	defaultCommandTime = 2 * time.Minute
	maxCommandTime     = 10 * time.Minute
	maxCommandOutput   = 30 << 10
	// A script's exec costs no tokens, so it gets more of both.
	maxExecTime   = 24 * time.Hour
	maxExecOutput = 16 << 20
	// timedOutCode is what timeout(1) exits with.
	timedOutCode = 124
)

type shellArgs struct {
	Command     string `json:"command"`
	Description string `json:"description"`
	Directory   string `json:"directory"`
	Timeout     int64  `json:"timeout"`
	Background  bool   `json:"is_background"`
}

func shellTool() Tool {
	return Typed(rules.ToolShell,
		"Run a bash command in the working folder, and get its output and exit code. Each call is a new shell with no input or terminal, "+
			"and what it starts ends with it. Long output loses its middle. Prefer read_file, glob, grep_search and edit for files. "+
			"Plain read-only commands (ls, git status, git diff, git log) run at once; others may need approval.",
		`{"type": "object", "properties": {
			"command": {"type": "string"},
			"directory": {"type": "string", "description": "A subfolder to run in"},
			"timeout": {"type": "integer", "description": "Milliseconds (default 120000, most 600000)"},
			"is_background": {"type": "boolean", "description": "Leave a server running; its output goes to a log file"}
		}, "required": ["command"]}`,
		func(env *Env, args shellArgs) (*Call, error) {
			dir, err := env.locate(args.Directory)
			switch {
			case err != nil:
				return nil, err
			case strings.TrimSpace(args.Command) == "":
				return nil, errors.New("command is empty")
			case !fspath.Inside(dir.root, dir.real):
				return nil, fmt.Errorf("directory must be inside the working folder, %s", dir.root)
			case args.Background && env.Background == nil:
				return nil, errors.New("commands cannot run in the background here")
			}
			line, skipped := env.Policy.Narrow(args.Command, env.Root, dir.real)
			c := newCommand(env, line, dir.real, timeLimit(args.Timeout, defaultCommandTime, maxCommandTime))
			c.skipped = skipped
			if err := c.validate(); err != nil {
				return nil, err
			}
			action := c.action()
			if args.Background {
				action.Detail = strings.TrimSpace("It runs in the background, with no time limit.\n" + action.Detail)
				return &Call{Action: action, Run: func(ctx context.Context) (Result, error) {
					text, err := env.Background.start(ctx, c)
					return resultOf(text, err)
				}}, nil
			}
			return &Call{Action: action, Run: c.report}, nil
		})
}

func timeLimit(milliseconds int64, byDefault, most time.Duration) time.Duration {
	return cmp.Or(time.Duration(min(max(milliseconds, 0), most.Milliseconds()))*time.Millisecond, byDefault)
}

type command struct {
	env       *Env
	line, dir string
	argv      []string
	limit     time.Duration
	// skipped names the files that its searches were made to leave out.
	skipped []string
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

func (c *command) action() *agentv1.Action {
	action := &agentv1.Action{
		Tool: rules.ToolShell, Kind: agentv1.ActionKind_ACTION_KIND_COMMAND,
		Summary: Summary(c.line), Root: c.env.Root, Command: c.line, Directory: c.dir,
	}
	// Whoever approves must see all of it.
	if action.Summary != c.line {
		action.Detail = c.line
	}
	if c.dir != fspath.Real(c.env.Root) {
		action.Detail = strings.TrimSpace("In " + c.dir + "\n" + action.Detail)
	}
	return action
}

func (c *command) start(ctx context.Context, stdout, stderr io.Writer) (*sandbox.Process, error) {
	if info, err := os.Stat(c.dir); err != nil || !info.IsDir() || fspath.Real(c.dir) != c.dir {
		return nil, fmt.Errorf("the folder %s does not exist", c.dir)
	}
	// These would have a command mean something other than what the policy judged, or act on another checkout.
	environ := slices.DeleteFunc(slices.Clone(c.env.CommandEnv), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{
			"CDPATH", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT", "GREP_OPTIONS", "RIPGREP_CONFIG_PATH", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
		}, name)
	})
	for i, entry := range environ {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			environ[i] = "PATH=" + c.searchPath(path)
		}
	}
	// Without the last, one agent's git status takes the lock that another's git add needs.
	environ = append(environ, "PWD="+c.dir, "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "GIT_OPTIONAL_LOCKS=0")
	return c.env.Launcher.Start(ctx, sandbox.Command{Argv: c.argv, Dir: c.dir, Env: environ, Stdout: stdout, Stderr: stderr})
}

// searchPath keeps a read-only command from finding the project's own `ls` through a PATH entry such as ./bin.
func (c *command) searchPath(path string) string {
	absolute := strings.Join(slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) }), ":")
	if absolute == path || c.env.Policy.Decide(c.action()).Writes {
		return path
	}
	return cmp.Or(absolute, os.DevNull) // an empty PATH means the current folder
}

// run waits for a slot, which does not count toward the time limit.
func (c *command) run(ctx context.Context, stdout, stderr io.Writer) (exitCode int, timedOut bool, err error) {
	if slots := c.env.CommandSlots; slots != nil {
		if err := slots.Acquire(ctx, 1); err != nil {
			return 0, false, err
		}
		defer slots.Release(1)
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	process, err := c.start(limited, stdout, stderr)
	if err != nil {
		return 0, false, err
	}
	select {
	case <-process.Done():
		return process.Wait(), false, ctx.Err()
	case <-time.After(c.limit):
		cancel()
		process.Wait()
		return timedOutCode, true, ctx.Err()
	}
}

func (c *command) report(ctx context.Context) (Result, error) {
	output := &Ends{Limit: maxCommandOutput}
	exitCode, timedOut, err := c.run(ctx, output, output)
	text := strings.TrimRight(output.String(), "\n")
	if len(c.skipped) > 0 {
		text = strings.TrimLeft(fmt.Sprintf("%s\n(Not searched, as reading needs approval: %s.)", text, strings.Join(c.skipped, ", ")), "\n")
	}
	switch {
	case err != nil:
		return settle(ctx, "", err)
	case timedOut:
		return Failure("%s", strings.TrimLeft(fmt.Sprintf("%s\n(Timed out and stopped after %s.)", text, c.limit), "\n")), nil
	case exitCode != 0:
		return Failure("%s", strings.TrimLeft(fmt.Sprintf("%s\n(Exit code %d.)", text, exitCode), "\n")), nil
	}
	return Success(cmp.Or(text, "(Exit code 0, no output.)")), nil
}
