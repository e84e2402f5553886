package export

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

type parts = []*journalv1.ExportPart

// The places in sample.
const (
	theRun = iota
	theDefinition
	theAttempt
	theAnswer
	theRecord
	theMessage
)

// sample is a run with every permission that a run can have.
func sample() parts {
	history := func(entry *journalv1.Entry) *journalv1.ExportPart {
		return &journalv1.ExportPart{Kind: &journalv1.ExportPart_History{History: entry}}
	}
	policy := &runnerv1.Policy{ApprovalMode: "yolo", Allow: []string{"Bash"}, Attended: true, Model: "m"}
	all := parts{
		{Kind: &journalv1.ExportPart_Run{Run: &runnerv1.Run{
			Id: "wf_01", Workspace: "/old", Attempt: 1, CreateTime: &timestamppb.Timestamp{Seconds: 1}, Agents: &runnerv1.AgentCounts{},
			ApprovalMode: "yolo", ScriptPath: "/old/w.js", ResumeName: "w",
			Owner:    &accessv1.Person{Name: "admin", Role: accessv1.Role_ROLE_ADMIN},
			Origin:   &runnerv1.Origin{SessionId: "theirs", NameOnly: true},
			Requests: []*runnerv1.Request{{Action: &agentv1.Action{}}, {Question: "Go on?"}},
		}}},
		{Kind: &journalv1.ExportPart_Definition{Definition: &journalv1.Definition{Path: "/old/../etc/passwd"}}},
		history(&journalv1.Entry{Kind: &journalv1.Entry_Attempt{Attempt: &journalv1.Attempt{Generation: 1, Policy: policy}}}),
		history(&journalv1.Entry{Kind: &journalv1.Entry_Answer{Answer: &journalv1.Answer{Allow: []string{"Edit"}}}}),
		history(resume.RecordEntry(&journalv1.Record{
			Id: 1, Key: make([]byte, 16), State: resume.Finished, Worktree: &runnerv1.Worktree{Path: "/home", Branch: "main"},
		})),
		{Record: 1, Kind: &journalv1.ExportPart_Message{Message: &agentv1.Message{Text: "hello"}}},
	}
	for i, part := range all[1:] {
		part.Position = journal.AttemptStart(1) + int64(i) + 1
	}
	return all
}

func write(t *testing.T, all parts) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file)
	for _, part := range all {
		err = errors.Join(err, w.Write(part))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAFileIsRefusedWhereverItIsCutOrChanged(t *testing.T) {
	file := write(t, sample())
	whole, err := Verify(t.Context(), bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	for at := range file {
		if _, err := Verify(t.Context(), bytes.NewReader(file[:at])); err == nil {
			t.Errorf("a file cut at byte %d passes", at)
		}
		// A few bits of a Zstandard frame do not bear on what it holds.
		changed := slices.Clone(file)
		changed[at] ^= 0x10
		if got, err := Verify(t.Context(), bytes.NewReader(changed)); err == nil && !bytes.Equal(got.Digest, whole.Digest) {
			t.Errorf("a file with byte %d changed passes, as another run", at)
		}
	}
}

func TestAFileWithARightChecksumAndAWrongFormIsRefused(t *testing.T) {
	without := func(at int) func(parts) parts { return func(p parts) parts { return slices.Delete(p, at, at+1) } }
	for name, change := range map[string]func(parts) parts{
		"no run": without(theRun), "no script": without(theDefinition), "no attempt": without(theAttempt),
		"two runs":             func(p parts) parts { return append(p, p[theRun]) },
		"an entry twice":       func(p parts) parts { return append(p, p[theMessage]) },
		"an id that is a path": func(p parts) parts { p[theRun].GetRun().Id = "wf_01/../.."; return p },
		"no counts":            func(p parts) parts { p[theRun].GetRun().Agents = nil; return p },
		"a short key":          func(p parts) parts { p[theRecord].GetHistory().GetRecord().Key = nil; return p },
		"a later attempt":      func(p parts) parts { p[theMessage].Position = journal.AttemptStart(2) + 1; return p },
		"a message as history": func(p parts) parts { p[theMessage].Record = -1; return p },
	} {
		if _, err := Verify(t.Context(), bytes.NewReader(write(t, change(sample())))); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestASmallFileThatWouldTakeMuchMemoryIsRefused(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	claimsMuch := encoder.EncodeAll(binary.AppendUvarint(nil, maxPartBytes+1), []byte(signature+version+"\n"))
	manyValues := sample()
	manyValues[theMessage].GetMessage().ToolCalls = slices.Repeat([]*agentv1.ToolCall{{}}, maxPartFields)
	for _, file := range [][]byte{claimsMuch, write(t, manyValues)} {
		if _, err := Verify(t.Context(), bytes.NewReader(file)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("a file of %d bytes: %v", len(file), err)
		}
	}
}

func TestAnAdoptedRunHasNoPermissionAndNamesNothingOutsideItsWorkspace(t *testing.T) {
	importer := &accessv1.Person{Name: "ada"}
	adoption, got := &Adoption{ID: "wf_01", From: "/old", Workspace: "/new", Owner: importer}, sample()
	for _, part := range got {
		adoption.Adopt(part)
	}

	want := sample()
	run := want[theRun].GetRun()
	run.Workspace, run.ScriptPath, run.Owner, run.ApprovalMode, run.ResumeName = "/new", "/new/w.js", importer, "", ""
	run.Origin.SessionId, run.Requests = "", run.Requests[1:]
	run.ImportedAttempt = 1
	want[theDefinition].GetDefinition().Path = ""
	want[theAttempt].GetHistory().GetAttempt().Policy = &runnerv1.Policy{Model: "m"}
	want[theAnswer].GetHistory().GetAnswer().Allow = nil
	want[theRecord].GetHistory().GetRecord().Worktree = nil
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	if lost := adoption.Move().GetLostRecords(); !slices.Equal(lost, []int64{1}) {
		t.Errorf("lost records = %v, want the one in a worktree", lost)
	}
}
