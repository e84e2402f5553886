package ops_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

type entry struct {
	ID, Action, Actor, Client, Address, RunID, SessionID, Subject, Digest, ApprovalMode, Answer string
	Allow                                                                                       []string
	ByModel                                                                                     bool
}

type page struct {
	Entries       []entry
	NextPageToken string
}

func listAudit(s *site.Site, flags ...string) (p page) {
	s.Run(append([]string{"audit", "--json"}, flags...)...).Want(0).Decode(&p)
	return p
}

// wantStory takes "actor/client action answer" for each entry, and returns the entries in that order: the oldest first.
func wantStory(t *testing.T, p page, want ...string) []entry {
	t.Helper()
	entries := slices.Clone(p.Entries)
	slices.Reverse(entries)
	var got []string
	for _, e := range entries {
		got = append(got, strings.TrimSpace(path.Join(e.Actor, e.Client)+" "+e.Action+" "+e.Answer))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the record is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return entries
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestTheRecordOutlivesARun(t *testing.T) { outlivesARun(t, site.New(t)) }

func outlivesARun(t *testing.T, s *site.Site) {
	t.Parallel()
	const script = `await exec("touch a").catch(() => {}); return checkpoint("Ship it?", {choices: ["yes", "no"]})`
	id := s.RunScript(script, "--allow", "Bash(make)").Want(4).RunID()
	s.Setenv("USER", "zoë")
	s.Run("answer", id, "YES").Want(0)
	s.Run("cancel", id).Want(0)
	s.Run("resume", id, "--approval-mode", "yolo").Want(4)
	s.Run("rm", "--older-than", "0s", "--paused").Want(0)

	all := wantStory(t, listAudit(s), "cli:tester run.start", "skein approval.tool unattended",
		"cli:zoë approval.checkpoint yes", "cli:zoë run.cancel", "cli:zoë run.resume", "cli:zoë run.delete")
	if e := all[0]; e.RunID != id || e.Digest != digest(script) || e.ApprovalMode != "default" || e.Address != "" || !slices.Equal(e.Allow, []string{"Bash(make)"}) {
		t.Errorf("the start is %+v", e)
	}
	if !strings.HasSuffix(all[1].Subject, "touch a") || all[2].Subject != "Ship it?" || all[4].ApprovalMode != "yolo" {
		t.Errorf("the entries are %+v", all)
	}

	wantStory(t, listAudit(s, "--action", "approval", "--since", "1h"), "skein approval.tool unattended", "cli:zoë approval.checkpoint yes")
	wantStory(t, listAudit(s, "--run", id, "--actor", "cli:tester"), "cli:tester run.start")
	wantStory(t, listAudit(s, "--before", "1h"))
	wantStory(t, listAudit(s, "--workspace", s.Home))
	wantStory(t, listAudit(s, "--workspace", s.Home, "--all", "--action", "run.delete"), "cli:zoë run.delete")
	s.Run("audit").Want(0, `cli:zoë +- +run.resume +`+id+` +- +yolo +`+digest(script)[:16])
	s.Run("audit", "--since", "soon").Want(2, "--since takes")
	s.Run("audit", "--page", "nonsense").Want(1, "page token")
}

func (v *server) session() string {
	var created struct{ SessionID string }
	site.Must(v.t, json.Unmarshal([]byte(v.call("POST /v1/sessions", `{}`)), &created))
	return created.SessionID
}

func (v *server) prompt(session, text string, headers ...string) {
	v.call("POST /v1/sessions/"+session+"/prompt", fmt.Sprintf(`{"prompt": [{"type": "text", "text": %q}]}`, text), headers...)
}

// answer settles the request that a session has, or is about to have, of a kind.
func (v *server) answer(session, kind, option string) {
	status := v.await("/v1/sessions/"+session, fmt.Sprintf("%q", kind))
	request := regexp.MustCompile(`"requestId": ?"([^"]+)"`).FindStringSubmatch(status)[1]
	v.call("POST /v1/sessions/"+session+"/permission/"+request, fmt.Sprintf(`{"outcome": {"outcome": "selected", "optionId": %q}}`, option), "Skein-Actor", "approver")
}

func TestTheGatewayAddsTheAddress(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"skein": {"approvalSeconds": 1}}`)
	_, runner, v := split(t, s)
	v.start(`await exec("touch late")`, attended+`, "origin": {"actor": "ci"}`, "Skein-Address", "somewhere else")
	runner.Await("run ended")

	s.Settings(`{}`)
	id := v.start(`await exec("touch a"); await exec("mkdir b").catch(() => {}); await checkpoint("Go on?")`, attended)
	v.await("/v1/runs/"+id, "wfap_1")
	v.call("POST /v1/runs/"+id+"/requests/wfap_1", `{"approval": "APPROVAL_RUN"}`, "Skein-Actor", "starter")
	v.await("/v1/runs/"+id, "wfap_2")
	v.call("POST /v1/runs/"+id+"/requests/wfap_2", `{"approval": "APPROVAL_DENY", "actor": "approver"}`)
	v.await("/v1/runs/"+id, "wfap_3")
	s.Run("pause", id, "--server", v.URL).Want(0)
	v.await("/v1/runs/"+id, "RUN_STATUS_PAUSED")
	v.call("POST /v1/runs/"+id+"/resume", `{"policy": {"attended": true}}`)
	s.Run("cancel", id, "--server", v.URL).Want(0)

	all := wantStory(t, listAudit(s, "--server", v.URL), "admin/ci run.start", "skein approval.tool deadline",
		"admin/api run.start", "admin/starter approval.tool run", "admin/approver approval.tool deny", "admin/cli:tester run.pause", "admin run.resume", "admin/cli:tester run.cancel")
	for _, e := range all {
		if strings.HasPrefix(e.Address, "127.0.0.1:") == (e.Actor == "skein") {
			t.Errorf("the address of %+v is wrong", e)
		}
	}
	if len(all[3].Allow) != 1 || len(all[4].Allow) != 0 {
		t.Errorf("the answers added %q and %q", all[3].Allow, all[4].Allow)
	}
	if code, _ := fetch(t, "GET", v.URL+"/v1/audit?workspace="+s.Home, "", "Authorization", "Bearer "+token); code != http.StatusForbidden {
		t.Errorf("the record of a folder that is not served: %d", code)
	}
}

func TestSessionsAndRunsMakeOneRecord(t *testing.T) { oneRecord(t, site.New(t)) }

func oneRecord(t *testing.T, s *site.Site) {
	t.Parallel()
	const script = `return checkpoint("Ship it?", {choices: ["yes"]})`
	s.Settings(`{"tools": {"workflowsEnabled": true}}`)
	s.Save("ship", script)
	s.Model.On("work",
		scripted.Use("exit_plan_mode", map[string]string{"plan": "Ship."}),
		scripted.Use("run_shell_command", map[string]string{"command": "touch a"}),
		scripted.Use("workflow", map[string]any{"name": "ship", "run_in_background": false}),
		scripted.Say("done"))
	v := serve(t, s)
	id := v.session()
	v.call("POST /v1/sessions/"+id+"/approval-mode", `{"mode": "plan"}`)
	v.prompt(id, "work", "Skein-Actor", "starter")
	v.answer(id, "proceed_always", "proceed_once")
	v.answer(id, "tool", "cancel")
	v.answer(id, "workflow", "proceed_session")
	v.answer(id, "checkpoint", "choice_0")
	v.Await("run ended.*" + id)
	v.call("DELETE /v1/sessions/"+id, "")

	var paged page
	for token := ""; len(paged.Entries) == 0 || token != ""; {
		var next page
		site.Must(t, json.Unmarshal([]byte(v.call("GET /v1/audit?pageSize=2&session="+id+"&pageToken="+token, "")), &next))
		paged.Entries, token = append(paged.Entries, next.Entries...), next.NextPageToken
	}
	all := wantStory(t, paged, "admin session.mode", "admin/approver approval.plan once", "admin/approver approval.tool deny", "admin/approver approval.workflow session",
		"admin/starter run.start", "admin/approver approval.checkpoint yes", "admin session.delete")
	if all[1].Digest != digest("Ship.") || all[1].ApprovalMode != "default" || all[3].Digest != digest(script) || !all[4].ByModel {
		t.Errorf("the entries are %+v", all)
	}
	first := listAudit(s, "-n", "6")
	wantStory(t, listAudit(s, "--page", first.NextPageToken), "admin session.mode")
}

func TestAnEditorIsNamed(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	command := s.Command("acp")
	stdin, err := command.StdinPipe()
	site.Must(t, err)
	editor := s.Launch(command)
	ask := func(id int, method, params, reply string) []string {
		fmt.Fprintf(stdin, `{"jsonrpc": "2.0", "id": %d, "method": %q, "params": %s}`+"\n", id, method, params)
		return editor.Await(fmt.Sprintf(`"id":%d,"result".*%s`, id, reply))
	}
	ask(1, "initialize", `{"protocolVersion": 1}`, "")
	id := ask(2, "session/new", fmt.Sprintf(`{"cwd": %q, "mcpServers": []}`, s.Project), `"sessionId":"([^"]+)"`)[1]
	ask(3, "session/set_mode", fmt.Sprintf(`{"sessionId": %q, "modeId": "yolo"}`, id), "")
	site.Must(t, stdin.Close())
	editor.Wait().Want(0)
	if e := wantStory(t, listAudit(s), "acp:tester session.mode")[0]; e.SessionID != id || e.Subject != "default to yolo" {
		t.Errorf("the entry is %+v", e)
	}
}

func TestARecoveryIsNobodysDoing(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.Once("slow", scripted.Reply{Hang: true})
	v := serve(t, s)
	v.start(`await agent("slow")`, "", "Skein-Actor", "starter")
	s.Model.Wait("slow", 1)
	v.Signal(syscall.SIGKILL)
	v.Wait()
	serve(t, s).Await("run ended")
	wantStory(t, listAudit(s), "admin/starter run.start", "skein run.recovery")
}

func TestARunIsCancelledByWhoeverCancelsItsTurn(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"tools": {"workflowsEnabled": true}, "permissions": {"allow": ["Workflow"]}}`)
	s.Save("slow", `await agent("slow")`)
	s.Model.On("slow", scripted.Reply{Hang: true})
	s.Model.On("work", scripted.Use("workflow", map[string]any{"name": "slow", "run_in_background": false}))
	v := serve(t, s)
	id := v.session()
	v.prompt(id, "work", "Skein-Actor", "starter")
	s.Model.Wait("slow", 1)
	v.call("POST /v1/sessions/"+id+"/cancel", `{}`, "Skein-Actor", "approver")
	wantStory(t, listAudit(s), "admin/starter run.start", "admin/approver run.cancel")
}
