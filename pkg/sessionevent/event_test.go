package sessionevent_test

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	. "github.com/skein/skein/pkg/sessionevent" // the table names every payload
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// Clients and stored transcripts depend on this JSON.
func TestEachPayloadHasItsWireFormAndComesBack(t *testing.T) {
	update := func(fields string) string {
		return `{"type":"session_update","data":{"update":{"sessionUpdate":` + fields + `}}}`
	}
	const hello = `"content":{"type":"text","text":"hi"}`
	for wire, payload := range map[string]Payload{
		update(`"user_message_chunk",` + hello):                          UserMessage{Text: "hi"},
		update(`"agent_message_chunk","messageId":"m",` + hello):         AgentText{MessageID: "m", Text: "hi"},
		update(`"agent_thought_chunk","messageId":"m",` + hello):         AgentThought{MessageID: "m", Text: "hi"},
		update(`"message_discarded","messageId":"m"`):                    MessageDiscarded{MessageID: "m"},
		update(`"task_notification","_meta":{"taskId":"t"},` + hello):    TaskNotification{TaskID: "t", Summary: "hi"},
		update(`"current_mode_update","currentModeId":"plan"`):           CurrentMode{Mode: "plan"},
		update(`"tool_call","toolCallId":"c","_meta":{"toolName":"ls"}`): CallStarted{Call{ID: "c", Tool: "ls"}},
		update(`"tool_call_update","status":"failed","_meta":{"refused":true},"toolContent":[{"type":"content",` + hello + `}]`): CallUpdated{
			Call{Status: CallFailed, Refused: true, Result: "hi"},
		},
		update(`"plan","_meta":{"qwenTodoPlan":{"id":"p"},"qwenTranscript":{},"qwenSessionWorkflow":true,"planApproval":"pending"}`): Plan{
			ID: "p", Tracked: true, Approval: AwaitsApproval,
		},
		`{"type":"permission_request","data":{"requestId":"r"}}`:                RequestOpened{&sessionv1.Interaction{RequestId: "r"}},
		`{"type":"permission_resolved","data":{"requestId":"r","message":"m"}}`: RequestResolved{RequestID: "r", Reason: "m"},
		`{"type":"approval_mode_changed","data":{"planExecutionMode":"yolo"}}`:  ModeChanged{AfterPlan: "yolo"},
		`{"type":"model_changed","data":{"previous":"a","next":"b"}}`:           ModelChanged{Previous: "a", Next: "b"},
		`{"type":"plan_approved","data":{"revision":{"planId":"p"}}}`:           PlanApproved{&sessionv1.Revision{PlanId: "p"}},
		`{"type":"artifact_changed","data":{"artifact":{"id":"a"}}}`:            ArtifactChanged{&sessionv1.Artifact{Id: "a"}},
		`{"type":"task_changed","data":{"task":{"id":"t"}}}`:                    TaskChanged{&sessionv1.Task{Id: "t"}},
		`{"type":"prompt_queued","data":{"promptId":"p","message":"hi"}}`:       PromptQueued{PromptID: "p", Text: "hi"},
		`{"type":"turn_started","data":{"promptId":"p"}}`:                       TurnStarted{PromptID: "p"},
		`{"type":"turn_complete","data":{"stopReason":"end_turn"}}`:             TurnEnded{},
		`{"type":"turn_complete","data":{"stopReason":"cancelled"}}`:            TurnEnded{Cancelled: true},
		`{"type":"turn_error","data":{"code":"internal","message":"m"}}`:        TurnEnded{Failure: &Failure{Code: Internal, Message: "m"}},
		`{"type":"warning","data":{"message":"m"}}`:                             Warning{Text: "m"},
		`{"type":"plan_rejected","data":{}}`:                                    PlanRejected{},
		`{"type":"model_waiting","data":{"message":"m"}}`:                       ModelWaiting{Reason: "m"},
		`{"type":"session_metadata_updated","data":{"displayName":"n"}}`:        Renamed{Name: "n"},
		`{"type":"session_idle","data":{}}`:                                     Idle{},
		`{"type":"session_closed","data":{}}`:                                   Closed{},
		`{"type":"replay_complete","data":{}}`:                                  ReplayComplete{},
	} {
		want := &sessionv1.Event{}
		if err := protojson.Unmarshal([]byte(wire), want); err != nil {
			t.Fatal(err)
		}
		if got := New(payload); !proto.Equal(got, want) {
			t.Errorf("%T is encoded as %v, want %s", payload, got, wire)
		}
		if got := New(Decode(want)); !proto.Equal(got, want) {
			t.Errorf("%s comes back as %v", wire, got)
		}
	}
	if got := Decode(&sessionv1.Event{Type: "from_a_later_release"}); got != nil {
		t.Errorf("an unknown kind is decoded as %v", got)
	}
}
