package main

import "testing"

func TestOnlyTheTextBetweenItsMarkersIsReplaced(t *testing.T) {
	const before, after = "Mine.\n<!-- make generate: a -->\n", "<!-- end: a -->\nAlso mine.\n"
	if got, err := fillSection(before+"old\n"+after, "a", "new\n"); err != nil || got != before+"\nnew\n\n"+after {
		t.Errorf("got %q, %v", got, err)
	}
	for _, page := range []string{before, after, after + before} {
		if got, err := fillSection(page, "a", "new\n"); err == nil {
			t.Errorf("%q gives %q, want an error", page, got)
		}
	}
}

func TestADescriptionRendersAsItWasWritten(t *testing.T) {
	const description = "the run's 'Bash(go *)' or `a|b`, with --dry-run;\nmcp__a__b in <id>.skein, as skein.reuse says."
	const want = "| the run's `'Bash(go *)'` or `a\\|b`, with `--dry-run`; `mcp__a__b` in `<id>.skein`, as `skein.reuse` says. |\n"
	if got := tableRow(prose(description)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
