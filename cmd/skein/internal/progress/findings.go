package progress

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/findings"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	// maxFindingRows keeps the most severe findings within a terminal's history.
	maxFindingRows = 200
	// With more findings than this, each gets only its title.
	maxDetailedRows = 12
	maxDetailRunes  = 600
	// minTextWidth is the least room in which a finding's words are put beside its place, and not below it.
	minTextWidth = 40
	gap          = "  "
)

// FindingsTable draws a list for a terminal of this width. It reports whether it left anything out.
func FindingsTable(list *findings.List, width int) (rows []string, shortened bool) {
	shown := list.GetFindings()[:min(len(list.GetFindings()), maxFindingRows)]
	if len(shown) == 0 {
		return nil, false
	}
	severityWidth, placeWidth := len("SEVERITY"), len("WHERE")
	for _, finding := range shown {
		severityWidth = max(severityWidth, ansi.StringWidth(cli.Line(findings.SeverityWord(finding))))
		placeWidth = max(placeWidth, ansi.StringWidth(cli.Line(findings.Place(finding))))
	}
	// A place is never cut or wrapped, so that it can be clicked or copied.
	indent, head := severityWidth+len(gap)+placeWidth+len(gap), pad("WHERE", placeWidth)+gap+"FINDING"
	stacked := width-indent < minTextWidth
	if stacked {
		indent, head = severityWidth+len(gap), "FINDING"
	}
	rows = append(rows, Faint(pad("SEVERITY", severityWidth)+gap+head))

	detailed := len(shown) <= maxDetailedRows
	for _, finding := range shown {
		lines, cut := findingLines(finding, max(width-indent, minTextWidth/2), detailed)
		shortened = shortened || cut
		start := paintSeverity(finding, pad(cli.Line(findings.SeverityWord(finding)), severityWidth)) + gap
		if place := cli.Line(findings.Place(finding)); !stacked {
			start += pad(place, placeWidth) + gap
		} else if place != "" {
			lines = append([]string{place}, lines...)
		}
		for _, line := range lines {
			rows, start = append(rows, start+line), strings.Repeat(" ", indent)
		}
	}
	return rows, shortened || len(shown) < len(list.GetFindings())
}

func findingLines(finding *runnerv1.Finding, width int, detailed bool) (lines []string, shortened bool) {
	add := func(text string, style func(string) string) {
		clipped := plaintext.ClipRunes(text, maxDetailRunes)
		shortened = shortened || clipped != text
		for _, line := range Wrap(cli.Line(clipped), width) {
			lines = append(lines, style(line))
		}
	}
	title := finding.GetTitle()
	if finding.GetStatus() != "" {
		title += " (" + finding.GetStatus() + ")"
	}
	add(title, Bold)
	if !detailed {
		return lines, shortened || finding.GetDetail()+finding.GetFix() != ""
	}
	if finding.GetDetail() != "" {
		add(finding.GetDetail(), func(line string) string { return line })
	}
	if finding.GetFix() != "" {
		add("Fix: "+finding.GetFix(), Faint)
	}
	return lines, shortened
}

func paintSeverity(finding *runnerv1.Finding, text string) string {
	switch finding.GetSeverity() {
	case runnerv1.Severity_SEVERITY_INFO, runnerv1.Severity_SEVERITY_LOW:
		return text
	case runnerv1.Severity_SEVERITY_MEDIUM:
		return Paint(ansi.Yellow, text)
	default:
		return Paint(ansi.Red, text)
	}
}
