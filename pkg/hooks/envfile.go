package hooks

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/tools"
)

// maxVariables bounds what a hook may add to every command's environment.
const maxVariables = 128 << 10

// newEnvFile makes the file that $CLAUDE_ENV_FILE names: shell code that sets variables for the session's commands.
func (v invocation) newEnvFile() (path string, err error) {
	folder, err := v.env.Launcher.PrivateFolder("hooks' variables")
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(folder, "*.sh")
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}

// printVariables prints each exported variable as NAME=value with a NUL after it. The env of macOS has no -0.
const printVariables = `for __name in $(compgen -e); do printf '%s=%s\0' "$__name" "${!__name}"; done`

// readEnvFile runs the file once, and gives the variables that it sets, as NAME=value.
// Its functions and aliases are left out, since they would make a command mean something other than what the rules judged.
func (v invocation) readEnvFile(ctx context.Context) (variables []string, err error) {
	if info, err := os.Stat(v.envFile); err != nil || info.Size() == 0 {
		return nil, nil // a hook may also remove it
	}
	const script = printVariables + `; printf '\0'; set -a; . "$0" >&2; set +aeu; ` + printVariables
	stdout, stderr := &tools.Ends{Limit: maxOutput}, &tools.Ends{Limit: maxText}
	process, err := v.env.Launcher.Start(ctx, sandbox.Command{
		Argv: []string{"bash", "--norc", "-c", script, v.envFile},
		Dir:  v.directory(), Env: slices.Concat(v.env.CommandEnv, v.variables()), Stdout: stdout, Stderr: stderr,
	})
	if err != nil {
		return nil, err
	}
	exitCode := process.Wait()
	before, after, _ := strings.Cut(stdout.String(), "\x00\x00")
	if exitCode != 0 || after == "" {
		return nil, fmt.Errorf("what it wrote to $CLAUDE_ENV_FILE did not run to its end: %s", tools.Summary(stderr.String()))
	}
	unchanged := strings.Split(before, "\x00")
	variables = slices.DeleteFunc(strings.Split(strings.TrimSuffix(after, "\x00"), "\x00"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(unchanged, entry) || slices.Contains([]string{"_", "__name", "PWD", "OLDPWD", "SHLVL"}, name)
	})
	if len(strings.Join(variables, "")) > maxVariables {
		return nil, fmt.Errorf("the variables in $CLAUDE_ENV_FILE are over the limit of %d KiB", maxVariables>>10)
	}
	if stderr.String() != "" {
		err = fmt.Errorf("what it wrote to $CLAUDE_ENV_FILE printed: %s", tools.Summary(stderr.String()))
	}
	return variables, err
}
