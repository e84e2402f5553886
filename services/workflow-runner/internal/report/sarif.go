package report

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	// incompleteRule is the rule of the one result that stands in for an empty list which proves nothing.
	incompleteRule = "skein/incomplete"
	maxRuleRunes   = 100
)

// object is a JSON object. SARIF has too many kinds of them, each used once here, for a type apiece.
type object = map[string]any

// SARIF writes the report as SARIF 2.1.0, for code scanning.
func (r *Report) SARIF(w io.Writer) error {
	whole := !r.Incomplete() && r.List.GetMissing() == ""
	rules, results := []object{}, []object{}
	known := map[string]bool{}
	add := func(rule, level, text string, finding *runnerv1.Finding) object {
		if !known[rule] {
			known[rule], rules = true, append(rules, object{"id": rule, "shortDescription": message(rule)})
		}
		result := object{"ruleId": rule, "level": level, "message": message(text), "locations": []object{r.location(finding)}}
		results = append(results, result)
		return result
	}
	for _, finding := range r.List.GetFindings() {
		properties := object{"severity": cmp.Or(plaintext.EnumWord(finding.GetSeverity()), "unknown")}
		if finding.GetStatus() != "" {
			properties["status"] = finding.GetStatus()
		}
		add(r.rule(finding), sarifLevel(finding.GetSeverity()), findingText(finding), finding)["properties"] = properties
	}
	// Most viewers show only the results, and would call a run without any clean.
	if len(results) == 0 && !whole {
		add(incompleteRule, "error", r.Verdict(), nil)
	}

	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(object{"$schema": sarifSchema, "version": "2.1.0", "runs": []object{{
		"tool":        object{"driver": object{"name": "Skein", "rules": rules}},
		"invocations": []object{{"executionSuccessful": whole, "toolExecutionNotifications": r.notifications(whole)}},
		"results":     results,
		"properties":  r.sarifProperties(),
	}}})
}

func message(text string) object { return object{"text": sarifText(text)} }

func findingText(finding *runnerv1.Finding) string {
	parts := []string{finding.GetTitle(), finding.GetDetail()}
	if finding.GetFix() != "" {
		parts = append(parts, "Fix: "+finding.GetFix())
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// rule is the workflow's name, and the finding's category if it has one. A title would not do, as models reword them from run to run.
func (r *Report) rule(finding *runnerv1.Finding) string {
	plain := func(text string) string {
		words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !isWordAt([]rune{r}, 0) })
		return plaintext.ClipRunes(strings.Join(words, "-"), maxRuleRunes)
	}
	return strings.TrimSuffix(cmp.Or(plain(r.Run.GetName()), "workflow")+"/"+plain(finding.GetCategory()), "/")
}

// sarifLevel takes an unknown severity for a high one.
func sarifLevel(severity runnerv1.Severity) string {
	switch severity {
	case runnerv1.Severity_SEVERITY_INFO, runnerv1.Severity_SEVERITY_LOW:
		return "note"
	case runnerv1.Severity_SEVERITY_MEDIUM:
		return "warning"
	default:
		return "error"
	}
}

// location gives a path from the top of the repository. GitHub refuses a whole file for one result
// without such a location, so a finding with no file in the repository is placed at the top itself.
func (r *Report) location(finding *runnerv1.Finding) object {
	file, inside := fspath.Within(r.Repository, fspath.Abs(r.Run.GetWorkspace(), finding.GetFile()))
	if !inside || finding.GetFile() == "" || strings.Contains(finding.GetFile(), "://") {
		top := object{"physicalLocation": object{"artifactLocation": object{"uri": "."}}}
		if place := findings.Place(finding); place != "" {
			top["message"] = message(place)
		}
		return top
	}
	physical := object{"artifactLocation": object{"uri": (&url.URL{Path: file}).String()}}
	if line := finding.GetLine(); line > 0 {
		physical["region"] = object{"startLine": line, "endLine": max(line, finding.GetEndLine())}
	}
	return object{"physicalLocation": physical}
}

func (r *Report) notifications(whole bool) []object {
	all := []object{}
	add := func(level, text string) { all = append(all, object{"level": level, "message": message(text)}) }
	if !whole {
		add("error", strings.TrimSpace(r.Verdict()+" "+r.Cause()))
	}
	for _, failure := range r.Failures() {
		add("error", failure.Label+": "+failure.Error)
	}
	for _, warning := range r.Run.GetWarnings() {
		add("warning", warning)
	}
	return all
}

func (r *Report) sarifProperties() object {
	run, changes := r.Run, []object{}
	for _, change := range r.Changes {
		files := []string{}
		for _, file := range change.GetFiles() {
			files = append(files, file.GetPath())
		}
		changes = append(changes, object{"label": change.GetLabel(), "state": plaintext.EnumWord(change.GetState()), "files": files})
	}
	properties := object{
		"runId": run.GetId(), "workflow": run.GetName(), "status": plaintext.EnumWord(run.GetStatus()),
		"inputTokens": run.GetUsage().GetInputTokens(), "outputTokens": run.GetUsage().GetOutputTokens(), "cost": run.GetUsage().GetCost(),
		"reusedTokens": run.GetReused().GetTokens(), "failureCount": run.GetFailureCount(), "changes": changes,
	}
	if r.ChangesError != "" {
		properties["changesError"] = r.ChangesError
	}
	return properties
}
