// Package store_test checks, on the real binary, what the store promises when things go wrong around it.
package store_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

var yolo = []string{"--approval-mode", "yolo"}

// busy commits all the time, and never ends.
const busy = `for (;;) { for (let i = 0; i < 20; i++) log('x'.repeat(200)); await new Promise((wake) => setTimeout(wake, 0)) }`

func awaitStopped(t *testing.T, p *site.Process) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(p.Cmd.Process.Pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil); pid > 0 && status.Stopped() {
			return
		}
	}
	t.Fatal("the process did not stop")
}

func TestCtrlZNeverKeepsTheLock(t *testing.T) {
	s := site.Parallel(t)
	p := s.StartScript(busy)
	p.RunID()
	other, err := sql.Open("sqlite", "file:"+filepath.Join(s.State, "skein.db"))
	site.Must(t, err)
	defer other.Close()
	for i := range 30 {
		p.SignalGroup(syscall.SIGTSTP)
		awaitStopped(t, p)
		if _, err := other.ExecContext(t.Context(), "BEGIN IMMEDIATE; COMMIT"); err != nil {
			t.Fatalf("after Ctrl-Z number %d: %v", i+1, err)
		}
		p.SignalGroup(syscall.SIGCONT)
		time.Sleep(time.Duration(5+i%7) * time.Millisecond) // to meet it at another point of its work
	}
}

func TestARunWaitsForTheLockAndNamesItsHolder(t *testing.T) {
	s := site.Parallel(t)
	s.RunScript(`return 1`).Want(0)
	var p *site.Process
	site.Must(t, dbtest.Open(t, s.State, "").Tx(t.Context(), func(*sql.Tx) error {
		s.Run("runs").Want(0, "completed")
		p = s.StartScript(`return 2`)
		p.Await(fmt.Sprintf("process %d has locked", os.Getpid()))
		return nil
	}))
	p.Wait().Want(0).WantResult("2")
}

func TestPausingARunSaysThatItsOwnerIsSuspended(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("stuck", scripted.Reply{Hang: true})
	p := s.StartScript(`return agent('stuck')`)
	id := p.RunID()
	p.SignalGroup(syscall.SIGTSTP)
	awaitStopped(t, p)
	s.Run("pause", id).Want(1, fmt.Sprintf("process %d .* suspended", p.Cmd.Process.Pid))
	p.SignalGroup(syscall.SIGCONT)
	s.Run("cancel", id).Want(0)
}

func TestAFlippedBitIsNamedByTheResumeAndByDoctor(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("count", scripted.Say("total 1000"))
	sound := s.RunScript(`return 1`).Want(0).RunID()
	id := s.RunScript(`return (await agent('count')).length`).Want(0).RunID()
	// Rows are compressed, so the answer's own bytes cannot be looked for. Stream -1 holds the results.
	site.Must(t, dbtest.Open(t, s.State, "").Tx(t.Context(), func(tx *sql.Tx) error {
		var position int64
		var row []byte
		const results = "run_id = $1 AND stream = -1"
		last := tx.QueryRowContext(t.Context(), "SELECT position, entries FROM run_journal WHERE "+results+" ORDER BY position DESC", id)
		if err := last.Scan(&position, &row); err != nil {
			return err
		}
		row[len(row)/2] ^= 8
		_, err := tx.ExecContext(t.Context(), "UPDATE run_journal SET entries = $3 WHERE "+results+" AND position = $2", id, position, row)
		return err
	}))

	s.Run("resume", id).Want(1, "run "+id+" is damaged.*checksum")
	s.Run("doctor").Want(1, `failed +store`, "run "+id+" is damaged")
	s.Run("resume", sound).Want(0)
	s.Run("rm", id).Want(0)
	if out := s.Run("doctor").Stdout; strings.Contains(out, "damaged") {
		t.Errorf("after the run was removed, doctor says:\n%s", out)
	}
}

// noisy runs a command whose output of about 2 MB is its own, and compresses poorly.
const noisy = `const { stdout } = await exec('head -c 1500000 /dev/urandom | base64'); log('private-' + args); return stdout.length`

func TestRemovingRunsGivesTheSpaceBackAndLeavesNoText(t *testing.T) {
	s := site.Parallel(t)
	var ids []string
	for i := range 6 {
		ids = append(ids, s.RunScript(noisy, append(yolo, "--args", strconv.Itoa(i))...).Want(0).RunID())
	}
	file := filepath.Join(s.State, "skein.db")
	before := len(s.Read(file))
	if before > 6*2_000_000 {
		t.Errorf("six outputs of 2 MB take %d bytes", before)
	}
	s.Run(append([]string{"rm"}, ids[:5]...)...).Want(0)
	after := []byte(s.Read(file))
	if len(after) > before/4 || bytes.Contains(after, []byte("private-0")) || s.Exists(file+"-wal") {
		t.Errorf("the store went from %d to %d bytes, or still has the text", before, len(after))
	}
	s.Run("resume", ids[5], "--json").Want(0)
}

func TestALargeResultAndALongTranscriptArePrintedWhole(t *testing.T) {
	const reads, lines = 12, 300_000
	s := site.Parallel(t)
	s.Write("notes.txt", strings.Repeat("a line of the notes, which is long enough\n", 800))
	var replies []scripted.Reply
	for i := range reads {
		replies = append(replies, scripted.Use("read_file", map[string]any{"file_path": "notes.txt", "offset": i}))
	}
	s.Model.On("read", append(replies, scripted.Say("done"))...)
	script := fmt.Sprintf(`await agent('read'); await exec('echo out; echo err >&2')
		return Array.from({ length: %d }, (_, i) => 'é ' + i)`, lines)
	ran := s.RunScript(script, yolo...).Want(0)

	var shown struct {
		Result []string
		Calls  []struct{ Messages []struct{ Role, Text string } }
	}
	for _, printed := range []*site.Result{ran, s.Run("show", ran.RunID(), "--transcripts", "--json").Want(0)} {
		printed.Decode(&shown)
		for i := range lines {
			if len(shown.Result) != lines || shown.Result[i] != "é "+strconv.Itoa(i) {
				t.Fatalf("the result has %d lines, and differs at line %d", len(shown.Result), i)
			}
		}
	}
	results := 0
	for _, message := range shown.Calls[0].Messages {
		if message.Role == "tool" && strings.Count(message.Text, "a line of the notes") > 500 {
			results++
		}
	}
	if command := shown.Calls[1].Messages; results != reads || command[len(command)-1].Text != "out\nerr\n" {
		t.Errorf("the agent's transcript has %d of %d results, and the command's is %q", results, reads, command)
	}
}

func TestTextsOfManyPiecesArePrintedWhole(t *testing.T) {
	const line, lines = "é \"世\" <\\>\t😀\n", 40_000
	long := strings.Repeat(line, lines)
	s := site.Parallel(t)
	s.Write("long.txt", long)
	s.Model.On("repeat", scripted.Say(long+"end"))
	script := `const { stdout } = await exec('cat long.txt; echo err >&2'); await exec('true')
		await agent('repeat' + stdout); return stdout`
	ran := s.RunScript(script, yolo...).Want(0)
	if printed := s.Run("resume", ran.RunID()).Want(0).Stdout; printed != long {
		t.Errorf("the result has %d bytes of %d", len(printed), len(long))
	}

	var shown struct {
		Calls []struct {
			Prompt   string
			Result   any
			Messages []struct{ Text string }
		}
	}
	s.Run("show", ran.RunID(), "--transcripts", "--json").Want(0).Decode(&shown)
	lastText := func(call int) string { return shown.Calls[call].Messages[len(shown.Calls[call].Messages)-1].Text }
	for name, texts := range map[string][2]any{
		"the command's value":  {shown.Calls[0].Result.(map[string]any)["stdout"], long},
		"the command's output": {lastText(0), long + "err\n"},
		"no output":            {lastText(1), "(no output)"},
		"the prompt":           {shown.Calls[2].Prompt, "repeat" + long},
		"the first message":    {shown.Calls[2].Messages[0].Text, "repeat" + long},
		"the answer":           {shown.Calls[2].Result, long + "end"},
		"the last message":     {lastText(2), long + "end"},
	} {
		if texts[0] != texts[1] {
			t.Errorf("%s differs: it begins %.80q", name, texts[0])
		}
	}

	text, indented := s.Run("show", ran.RunID(), "--transcripts").Want(0).Stdout, strings.Repeat("  "+line, lines)
	for _, entry := range []string{
		"returned\n" + indented + "  err\n\n==", "\n  repeat" + indented[2:] + "\nassistant", ")\n" + indented + "  end\n",
	} {
		if !strings.Contains(text, entry) {
			t.Errorf("the text lacks the entry that begins %.40q", entry)
		}
	}
}
