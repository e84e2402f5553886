package tools

import (
	"context"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

type Background struct{}

func (b *Background) Close() {}

type ExecResult struct {
	ExitCode       int
	Stdout, Stderr string
	TimedOut       bool
}

func Builtin(withSkills bool) []Tool                           { return nil }
func Select(all []Tool, allow, deny []string) ([]Tool, error) { return all, nil }
func SelectKnown(all []Tool, allow, deny []string) []Tool     { return all }
func Exec(env *Env, e *scriptv1.Exec) (*agentv1.Action, func(context.Context) (ExecResult, error)) {
	return nil, nil
}
