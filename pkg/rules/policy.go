package rules

import (
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	ModePlan     = "plan"
	ModeDefault  = "default"
	ModeAutoEdit = "auto-edit"
	ModeYolo     = "yolo"
)

type Verdict int

const (
	Allow Verdict = iota
	Ask
	Deny
)

type Decision struct {
	Verdict   Verdict
	Reason    string
	AllowRule string
	Writes    bool
}
type Policy struct{}

func New(snapshot *configv1.Snapshot, extraAllow ...string) *Policy { return &Policy{} }
func Validate(rule string) error                                    { return nil }
func ParseMode(s string) (string, error)                            { return s, nil }
func (p *Policy) Decide(*agentv1.Action) Decision                   { return Decision{Verdict: Ask} }
func (p *Policy) Allow(rule string)                                 {}
func (p *Policy) SetMode(mode string)                               {}
func (p *Policy) Mode() string                                      { return ModeDefault }
func (p *Policy) Disabled(tool string) bool                         { return false }
func WorkflowAction(w *configv1.Workflow, calledName, calledPath string) *agentv1.Action {
	return nil
}
