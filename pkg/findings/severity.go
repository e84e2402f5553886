package findings

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Severities names the known ones, for a message.
const Severities = "critical, high, medium, low or info"

// ParseSeverity reads the words of the common scales, in any case, and passes over marks around them, as in "[P1]".
// A bare number is unknown, because scales count in both directions.
func ParseSeverity(text string) runnerv1.Severity {
	isMark := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	switch strings.Join(strings.FieldsFunc(strings.ToLower(text), isMark), " ") {
	case "critical", "blocker", "blocking", "fatal", "p0":
		return runnerv1.Severity_SEVERITY_CRITICAL
	case "high", "error", "major", "important", "serious", "severe", "must fix", "p1":
		return runnerv1.Severity_SEVERITY_HIGH
	case "medium", "med", "moderate", "warning", "warn", "should fix", "p2":
		return runnerv1.Severity_SEVERITY_MEDIUM
	case "low", "minor", "nit", "nitpick", "trivial", "suggestion", "note", "p3":
		return runnerv1.Severity_SEVERITY_LOW
	case "info", "information", "informational", "none", "p4":
		return runnerv1.Severity_SEVERITY_INFO
	}
	return runnerv1.Severity_SEVERITY_UNSPECIFIED
}

// SeverityWord is a finding's severity on Skein's scale, or else the script's word with a question mark.
func SeverityWord(finding *runnerv1.Finding) string {
	const longest = 12
	return cmp.Or(plaintext.EnumWord(finding.GetSeverity()), plaintext.ClipRunes(finding.GetSeverityText(), longest)+"?")
}

// AtLeast counts the findings that are as severe as threshold, or more. It fails where that count cannot be known.
func AtLeast(list *List, threshold runnerv1.Severity) (count int, _ error) {
	if list.GetMissing() != "" {
		return 0, Missing(list)
	}
	for _, finding := range list.GetFindings() {
		if finding.GetSeverity() == runnerv1.Severity_SEVERITY_UNSPECIFIED {
			return 0, unknownSeverity(finding)
		}
		if finding.GetSeverity() >= threshold {
			count++
		}
	}
	return count, nil
}

// Missing says why there is no list, and where else the result has one.
func Missing(list *List) error {
	if len(list.GetOtherPaths()) == 0 {
		return errors.New(list.GetMissing())
	}
	return fmt.Errorf("%s; it has findings at: %s", list.GetMissing(), strings.Join(list.GetOtherPaths(), ", "))
}

func unknownSeverity(finding *runnerv1.Finding) error {
	quote := func(text string) string { return plaintext.Quote(plaintext.ClipRunes(text, 60)) }
	fault := "has no severity"
	if finding.GetSeverityText() != "" {
		fault = "has the unknown severity " + quote(finding.GetSeverityText())
	}
	return fmt.Errorf("the finding %s %s; have the script give %s", quote(finding.GetTitle()), fault, Severities)
}
