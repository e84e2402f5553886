package run_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/rpc"
	projectionv1 "github.com/skein/skein/proto/skein/projection/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/test/internal/site"
)

func TestTheDemoPlansAndCarriesOutItsTask(t *testing.T) {
	s := site.Parallel(t)
	s.Env = site.Environ(s.Root)
	s.Write("README.md", "# <Loom>\n")
	s.Write("docs/README.md", "not this one\n")
	s.Write("go.mod", "module loom\n")
	address := s.Serve("--demo", "--token", token).URL
	conn, err := rpc.Remote{Token: token}.Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx, sessions := t.Context(), sessionv1.NewSessionServiceClient(conn)
	created, createErr := sessions.CreateSession(ctx, &sessionv1.CreateSessionRequest{Cwd: s.Project})
	id := created.GetSessionId()
	events, watchErr := sessions.WatchEvents(ctx, &sessionv1.WatchEventsRequest{SessionId: id})
	if err := cmp.Or(createErr, watchErr); err != nil {
		t.Fatal(err)
	}

	// turn sends a prompt, approves whatever is asked, and returns the kinds of those requests and what the model said.
	turn := func(prompt string) (asked, said string) {
		t.Helper()
		_, err := sessions.Prompt(ctx, &sessionv1.PromptRequest{SessionId: id, Prompt: []*sessionv1.ContentBlock{{Type: "text", Text: prompt}}})
		for err == nil {
			var batch *sessionv1.WatchEventsResponse
			batch, err = events.Recv()
			for _, event := range batch.GetEvents() {
				switch data := event.GetData(); event.GetType() {
				case "permission_request":
					asked += data.GetKind() + ";"
					_, err = sessions.AnswerPermission(ctx, &sessionv1.AnswerPermissionRequest{
						SessionId: id, RequestId: data.GetRequestId(), Outcome: &sessionv1.Outcome{Outcome: "selected", OptionId: "proceed_once"},
					})
				case "session_update":
					if data.GetUpdate().GetSessionUpdate() == "agent_message_chunk" {
						said += data.GetUpdate().GetContent().GetText()
					}
				case "turn_error":
					t.Fatal(data.GetMessage())
				case "turn_complete":
					return asked, said
				}
			}
		}
		t.Fatal(err)
		return "", ""
	}

	_, introduction := turn("Who are you?")
	_, task, offered := strings.Cut(introduction, "\n> ")
	if !offered || !strings.Contains(introduction, "not an AI") {
		t.Fatalf("the demo said %q", introduction)
	}
	if asked, said := turn(task); asked != "plan;tool;" || !strings.Contains(said, "module loom") {
		t.Errorf("asked %q, want the plan and then the summary's file; said %q", asked, said)
	}
	view, err := projectionv1.NewProjectionServiceClient(conn).GetWorkflow(ctx, &projectionv1.GetWorkflowRequest{SessionId: id})
	if err != nil || len(view.GetPlan().GetSteps()) != 4 || len(view.GetAgents()) != 2 || len(view.GetDeliverables()) != 1 {
		t.Fatalf("want four steps, two agents and a deliverable: %v, %v", view, err)
	}
	for _, step := range view.GetPlan().GetSteps() {
		if step.GetStatus() != projectionv1.StepStatus_STEP_STATUS_COMPLETED {
			t.Errorf("step = %v", step)
		}
	}
	if page := s.Read("skein-demo-summary.html"); !strings.Contains(page, "# &lt;Loom&gt;") {
		t.Errorf("the summary lacks the README's first line, as text:\n%s", page)
	}
}
