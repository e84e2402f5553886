package rest_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/test/internal/site"
)

func TestABackupUnderLoadRestoresWhole(t *testing.T) {
	s := site.Parallel(t)
	s.Run("backup", "none.tar.gz").Want(1, "holds no store")
	s.Run("trust", "--yes").Want(0)
	v := serve(t, s)
	ana := v.as("ana", "member")
	finished := ana.start(`return agent("finished")`)
	ana.finish(finished)
	const steps = `let n = 0; while (n < 900 && await agent("step " + n) !== "enough") n++; return n > 20`
	busy := []string{ana.start(steps), ana.start(steps), ana.start(steps)}
	s.Model.Wait("step 20", 3)

	archive := filepath.Join(s.Root, "backup.tar.gz")
	s.Run("backup", archive).Want(0)
	v.stop(syscall.SIGKILL)
	restored := filepath.Dir(s.Write(filepath.Join(s.Root, "restored", "empty"), ""))
	site.Must(t, exec.CommandContext(t.Context(), "tar", "-xzf", archive, "-C", restored).Run())
	s.Setenv("SKEIN_HOME", restored)
	s.Run("trust", "--status", "--json").Want(0, `"trusted": true`)

	s.Model.Forget()
	s.Model.On("step", scripted.Say("enough"))
	ana = serve(t, s).withToken(ana.Token)
	ana.get(finished).check(`{"resultJson": "\"finished\""}`)
	for _, run := range busy {
		ana.finish(run).check(`{"run": {"status": "RUN_STATUS_COMPLETED"}}`)
	}
	if again := s.Model.Prompts(); len(again) > len(busy) {
		t.Errorf("the restored runs asked %q, want at most each one's next step", again)
	}
}

func TestOldRunsGoUnlessPausedOrUnapplied(t *testing.T) {
	s := site.Parallel(t)
	s.Commit()
	s.Model.On("edit", scripted.Use("write_file", map[string]any{"file_path": "made.txt", "content": "x"}), scripted.Say("done"))
	plain := s.RunScript(`return 1`).Want(0).RunID()
	paused := s.RunScript(`return checkpoint("Go on?")`).Want(4).RunID()
	unapplied := s.RunScript(`return agent("edit", {isolation: "worktree"})`, "--approval-mode", "auto-edit").Want(0).RunID()
	s.Run("chat", "-p", "hello").Want(0)

	s.Run("rm", "--older-than", "0s", "--dry-run").Want(0, "Would remove 1 run.*\n.*"+plain, paused+".*--paused", unapplied+".*--unapplied")
	s.Run("show", plain).Want(0)

	s.Write(".qwen/settings.json", `{"skein": {"retentionDays": 1e-9}}`)
	s.Run("config").Want(0, "a workspace cannot set it")
	s.Settings(`{"skein": {"retentionDays": 1e-9}}`)
	s.Setenv("SKEIN_LOG_LEVEL", "info")
	v := serve(t, s)
	v.Await(`expired.*"runs": ?1, ?"sessions": ?1`)
	v.get("/v1/runs").check(`{"runs": [{"id": "` + unapplied + `"}, {"id": "` + paused + `"}]}`)
	v.get("/v1/sessions").check(`{"sessions": []}`)
	s.Run("rm", "--older-than", "0s", "--paused", "--unapplied").Want(0, "Removed 2 runs")
}

func TestHugeRequestsAreRefusedEarly(t *testing.T) {
	v := serve(t, site.Parallel(t))
	const blocks = 200_000
	crowded := `{"prompt": [{}` + strings.Repeat(",{}", blocks) + `]}`
	v.call("POST /v1/sessions/unknown/prompt", crowded).want(404, "")
	session := v.session()
	v.call("POST /v1/sessions/"+session+"/prompt", crowded).want(400, `{"error": "~100000 fields"}`)
	v.call("POST /v1/runs", `{"script": {"source": "`+strings.Repeat("x", 5<<20)+`"}}`).want(400, `{"error": "~4 MiB"}`)
	v.call("POST /v1/runs", `{"policy": `+strings.Repeat(`{"a":`, 100)+`1`+strings.Repeat(`}`, 101)).want(400, `{"error": "~deep"}`)
	// Args are one value, however many they hold.
	v.finish(v.start(`return args.length`, `"args": [0`+strings.Repeat(",0", blocks)+`]`)).check(`{"resultJson": "200001"}`)

	request := &sessionv1.PromptRequest{SessionId: session}
	for range blocks {
		request.Prompt = append(request.Prompt, &sessionv1.ContentBlock{})
	}
	_, err := sessionv1.NewSessionServiceClient(v.dial(v.Token)).Prompt(t.Context(), request)
	wantCode(t, err, codes.InvalidArgument)
}
