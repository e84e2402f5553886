package agent

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Miss is a request with no stored reply. It ends a Run that may ask no model.
type Miss struct {
	// Cause is short, such as "src/db.go changed".
	Cause string
	// Diff shows the first lines that differ, where both texts are known.
	Diff string
}

func (m *Miss) Error() string {
	return strings.TrimSpace("no stored reply: " + m.Cause + "\n" + m.Diff)
}

// SameRequest reports whether the reply to a stored request answers the present one.
func SameRequest(use *agentv1.StoredReplies, stored, present *agentv1.RequestDigest) bool {
	return bytes.Equal(stored.History, present.History) && setupChange(use, stored, present) == ""
}

// setupChange names a difference between two requests, besides their histories.
func setupChange(use *agentv1.StoredReplies, stored, present *agentv1.RequestDigest) string {
	switch {
	case use.Recheck && stored.Instructions == nil: // it was stored without a digest
		return ""
	case !bytes.Equal(stored.Instructions, present.Instructions):
		return "the instructions changed"
	case use.Recheck:
		// A resume keeps finished work under another model. A tool that matters shows in its results.
		return ""
	case !bytes.Equal(stored.Tools, present.Tools):
		return "the tools or the schema changed"
	case use.Replay && stored.Choice != present.Choice:
		return fmt.Sprintf("the model or the effort changed from %q to %q", stored.Choice, present.Choice)
	case !use.Replay && !bytes.Equal(stored.Model, present.Model):
		return "the model or its settings changed"
	}
	return ""
}

// explainMiss compares a request with the one that the recorded agent made at this point.
func (s *storedReplies) explainMiss(request *agentv1.RequestDigest) *Miss {
	r := s.recording
	if at := r.find(func(stored *agentv1.RequestDigest) bool { return bytes.Equal(stored.History, request.History) }); at >= 0 {
		return &Miss{Cause: setupChange(s.use, r.messages[at].Request, request)}
	}
	// A resumed agent meets the recording in its middle, if its latest turn came from there.
	if latest := s.log.latestTurn().message; latest != nil && !s.following() {
		at := r.find(func(stored *agentv1.RequestDigest) bool {
			return bytes.Equal(stored.Reply, latest.GetRequest().GetReply())
		})
		if at < 0 {
			return &Miss{Cause: "it went on from turns of its own"}
		}
		r.next = at + 1
	}
	at := r.find(anyRequest)
	switch {
	case len(r.messages) == 0:
		return &Miss{Cause: "no earlier agent had this prompt"}
	case at < 0:
		return &Miss{Cause: "the earlier agent got no further"}
	}

	var earlier transcript
	for _, m := range r.messages[:at] {
		earlier.add(m)
	}
	then, now := earlier.messages(), s.log.messages()
	thenIn, nowIn := folders(r.messages[at].Request.Folders), s.digests.folders
	for i := range min(len(then), len(now)) {
		if !bytes.Equal(thenIn.extend(nil, then[i]), nowIn.extend(nil, now[i])) {
			return &Miss{Cause: s.describeChange(then[i], now[i]), Diff: firstDifference(thenIn.move(then[i].Text, nowIn), now[i].Text)}
		}
	}
	return &Miss{Cause: historyChanged}
}

const historyChanged = "what the agent is told changed"

func (s *storedReplies) describeChange(then, now *agentv1.Message) string {
	const longest = 120
	if now.Role == agentv1.Role_ROLE_USER {
		return "the prompt changed"
	}
	call := s.log.callOf(now)
	if call == nil {
		return historyChanged
	}
	var summary string
	if prepared, _ := s.tools.prepare(call); prepared != nil {
		summary = plaintext.ClipBytes(prepared.Action.GetSummary(), longest)
	}
	whole := strings.TrimSpace(call.Name + " " + summary)
	switch {
	case now.Refusal != nil && then.Refusal == nil:
		return whole + " is now refused"
	case now.Refusal == nil && then.Refusal != nil:
		return whole + " is now allowed"
	case now.Refusal != nil:
		return whole + " is refused for another reason"
	case summary != "" && slices.Contains([]string{rules.ToolRead, rules.ToolWrite, rules.ToolEdit, rules.ToolFetch}, call.Name):
		return summary + " changed"
	case summary != "" && call.Name == rules.ToolShell:
		return "the output of `" + summary + "` changed"
	}
	return "the result of " + whole + " changed"
}

// firstDifference shows a few lines of two texts, from the first in which they differ.
func firstDifference(then, now string) string {
	const shownLines, lead, width = 5, 60, 200
	before, after := strings.Split(then, "\n"), strings.Split(now, "\n")
	line := 1
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after, line = before[1:], after[1:], line+1
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	if len(before)+len(after) == 0 {
		return ""
	}
	if len(before) > 0 && len(after) > 0 {
		column := 0
		for column < min(len(before[0]), len(after[0])) && before[0][column] == after[0][column] {
			column++
		}
		if column > lead {
			before[0], after[0] = "…"+before[0][column-lead:], "…"+after[0][column-lead:]
		}
	}
	var diff strings.Builder
	fmt.Fprintf(&diff, "@@ line %d", line)
	show := func(sign string, lines []string) {
		for _, text := range lines[:min(len(lines), shownLines)] {
			fmt.Fprintf(&diff, "\n%s %s", sign, plaintext.ClipBytes(strings.ToValidUTF8(text, ""), width))
		}
		if len(lines) > shownLines {
			fmt.Fprintf(&diff, "\n%s (and %d more lines)", sign, len(lines)-shownLines)
		}
	}
	show("-", before)
	show("+", after)
	return diff.String()
}
