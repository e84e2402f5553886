package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// shortDigest is the length of the digests that Qwen Code writes.
const shortDigest = 16

// WorkflowAction describes running w, which the caller asked for by name or by path. A nil w is an inline script.
func WorkflowAction(w *configv1.Workflow, calledName, calledPath string) *agentv1.Action {
	action := &agentv1.Action{
		Tool: ToolWorkflow, Kind: agentv1.ActionKind_ACTION_KIND_WORKFLOW,
		Summary: "inline script", Workflow: &agentv1.WorkflowTarget{},
	}
	if w == nil {
		return action
	}
	action.Workflow = &agentv1.WorkflowTarget{
		CalledName: calledName, CalledPath: calledPath,
		Names: w.GetNames(), RealPath: w.GetPath(), Digest: w.GetDigest(),
	}
	if !slices.Contains(w.GetNames(), w.GetName()) {
		action.Workflow.Names = append([]string{w.GetName()}, w.GetNames()...)
	}
	if action.Summary = calledName; calledName == "" {
		action.Summary = w.GetPath()
	}
	return action
}

// everyPair tests the key:value pairs of a Workflow rule. Keys come in lower case.
func everyPair(spec string, test func(key, value string) bool) bool {
	for pair := range strings.SplitSeq(spec, ",") {
		key, value, _ := strings.Cut(pair, ":")
		if !test(strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)) {
			return false
		}
	}
	return true
}

func validateWorkflowSpec(spec string) error {
	if !everyPair(spec, func(key, value string) bool {
		if key == "sha256" {
			return value == "*" || (len(value) == shortDigest || len(value) == 64) && strings.Trim(value, "0123456789abcdefABCDEF") == ""
		}
		return value != "" && (key == "name" || key == "scriptpath")
	}) {
		return errors.New("write Workflow(name:…) or Workflow(scriptPath:…), optionally with sha256: and 16 or 64 hex digits")
	}
	return nil
}

func (j *judge) workflow(w *agentv1.WorkflowTarget) Decision {
	matcher := func(name, path func(pattern string) bool) func(*rule) bool {
		return func(r *rule) bool {
			return r.covers(ToolWorkflow) && (r.bare() || everyPair(r.spec, func(key, value string) bool {
				switch key {
				case "name":
					return name(value)
				case "scriptpath":
					return path(value)
				}
				return wildcardFold(strings.TrimSuffix(value, "*")+"*", w.GetDigest())
			}))
		}
	}
	// A deny or ask rule follows the file, however it was called.
	d := j.restricted(matcher(
		func(pattern string) bool {
			return wildcardFold(pattern, w.GetCalledName()) ||
				slices.ContainsFunc(w.GetNames(), func(name string) bool { return wildcardFold(pattern, name) })
		},
		func(pattern string) bool {
			absolute := fspath.Abs(j.workspace, pattern)
			if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
				absolute = filepath.Join(j.home, rest)
			}
			return wildcardFold(pattern, w.GetCalledPath()) || wildcardFold(pattern, w.GetRealPath()) ||
				wildcardFold(fspath.Real(absolute), w.GetRealPath())
		}))
	if d.Verdict != Allow || j.allowed(matcher(
		func(pattern string) bool { return wildcardFold(pattern, w.GetCalledName()) },
		func(pattern string) bool {
			// A wildcard must not match its way out of its folder.
			climbs := strings.Contains(pattern, "*") && strings.Contains(w.GetCalledPath(), "..")
			return !climbs && wildcardFold(pattern, w.GetCalledPath())
		})) {
		return d
	}
	return ask(suggestWorkflow(w), "running a workflow needs approval")
}

// DecideForHost judges a nested call in a run that a host started. The host needs no approval, but it
// chose only the outer script, so a deny rule that names the inner one holds.
func (p *Policy) DecideForHost(action *agentv1.Action) Decision {
	j := p.judge("")
	j.mode, j.ask, j.deny = ModeYolo, nil, slices.DeleteFunc(slices.Clone(j.deny), (*rule).bare)
	return j.workflow(action.GetWorkflow())
}

// suggestWorkflow pins the content, so that an edited script asks again.
func suggestWorkflow(w *agentv1.WorkflowTarget) string {
	key, value := "name", w.GetCalledName()
	if value == "" {
		key, value = "scriptPath", w.GetCalledPath()
	}
	storedInline := filepath.Base(filepath.Dir(w.GetRealPath())) == "inline"
	if storedInline || w.GetDigest() == "" || value == "" || strings.ContainsAny(value, `,*()\`) || strings.TrimSpace(value) != value {
		return ""
	}
	return fmt.Sprintf("workflow(%s:%s,sha256:%s)", key, value, w.GetDigest())
}
