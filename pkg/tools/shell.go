package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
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
	Outside     bool   `json:"outside_sandbox"`
}

func shellTool() Tool {
	return Typed(rules.ToolShell,
		"Run a bash command in the working folder, and get its output and exit code. Each call is a new shell with no input or terminal, "+
			"and what it starts ends with it. Long output loses its middle. Prefer read_file, glob, grep_search and edit for files. "+
			"It may need approval, or run in a sandbox with no network and a /tmp of its own; you are told what that blocks.",
		`{"type": "object", "properties": {
			"command": {"type": "string"},
			"directory": {"type": "string", "description": "A subfolder to run in"},
			"timeout": {"type": "integer", "description": "Milliseconds (default 120000, most 600000)"},
			"is_background": {"type": "boolean", "description": "Leave a server running; its output goes to a log file"},
			"outside_sandbox": {"type": "boolean", "description": "Ask the user to run it unconfined, after the sandbox blocked it"}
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
			action := c.newAction(args.Outside)
			if args.Background {
				action.Detail = strings.TrimSpace("It runs in the background, with no time limit.\n" + action.Detail)
				start := func(ctx context.Context) (Result, error) { return env.Background.start(ctx, c), nil }
				return &Call{Action: action, Run: start}, nil
			}
			return &Call{Action: action, Run: c.report}, nil
		})
}

func timeLimit(milliseconds int64, byDefault, most time.Duration) time.Duration {
	return cmp.Or(time.Duration(min(max(milliseconds, 0), most.Milliseconds()))*time.Millisecond, byDefault)
}

func (c *command) report(ctx context.Context) (Result, error) {
	output := &Ends{Limit: maxCommandOutput}
	end, err := c.run(ctx, output, output)
	if err != nil {
		return resultUnlessCancelled(ctx, "", err)
	}
	lines := []string{strings.TrimRight(output.String(), "\n")}
	if len(c.skipped) > 0 {
		lines = append(lines, fmt.Sprintf("(Not searched, as reading needs approval: %s.)", strings.Join(c.skipped, ", ")))
	}
	if end.timedOut {
		lines = append(lines, fmt.Sprintf("(Timed out and stopped after %s.)", c.limit))
	} else if end.exitCode != 0 {
		lines = append(lines, fmt.Sprintf("(Exit code %d.)", end.exitCode))
	}
	refusal, advice := c.refusal(end.process.Blocked(lines[0]))
	if refusal != nil {
		lines = append(lines, advice)
	}
	result := Success(cmp.Or(strings.TrimLeft(strings.Join(lines, "\n"), "\n"), "(Exit code 0, no output.)"))
	result.IsError, result.Refusal = end.exitCode != 0 || refusal != nil, refusal
	return result, nil
}
