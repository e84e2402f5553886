// Package apijson is the JSON that REST and the Agent Client Protocol have in common.
package apijson

import (
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/skein/skein/pkg/rules"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// Marshal writes a message as Qwen Code's clients expect it.
func Marshal(message proto.Message) ([]byte, error) {
	return json.Marshal(Object(message))
}

// Object is what Marshal encodes, for a caller that adds to it.
func Object(message proto.Message) map[string]any { return qwenObject(message.ProtoReflect()) }

func qwenObject(message protoreflect.Message) map[string]any {
	object, fields := map[string]any{}, message.Descriptor().Fields()
	// The messages of an event are unions, in which most fields do not apply.
	sparse := message.Descriptor().ParentFile() == sessionv1.File_skein_session_v1_event_proto
	for i := range fields.Len() {
		field := fields.Get(i)
		if !message.Has(field) && (sparse || field.HasPresence()) {
			continue
		}
		name, value := field.JSONName(), message.Get(field)
		switch plainName, isJSON := strings.CutSuffix(name, "Json"); {
		case isJSON && value.String() != "":
			object[plainName] = json.RawMessage(value.String())
		case isJSON:
		case name == "toolContent":
			object["content"] = qwenField(field, value)
		default:
			object[name] = qwenField(field, value)
		}
	}
	switch m := message.Interface().(type) {
	case *sessionv1.Update:
		if m.GetSessionUpdate() == "plan" && len(m.GetEntries()) == 0 {
			object["entries"] = []any{}
		}
	case *sessionv1.Event:
		if m.GetData() == nil {
			object["data"] = struct{}{}
		}
	case *sessionv1.Task:
		if m.GetKind() == "workflow" {
			orNull(object, "tokenBudgetTotal")
		}
	case *sessionv1.SessionState:
		addChoices(object, m)
	case *sessionv1.LoadSessionResponse:
		object["historyHasMore"] = m.GetHasMore()
	case *sessionv1.GetSavedWorkflowResponse:
		orNull(object, "workflow")
	case *sessionv1.SavedWorkflow:
		orNull(object, "meta")
	}
	return object
}

// addChoices repeats a session's model and approval mode in the shapes of the Agent Client Protocol.
func addChoices(object map[string]any, state *sessionv1.SessionState) {
	models, modes := []any{}, []any{}
	for _, id := range state.GetAvailableModels() {
		models = append(models, map[string]string{"modelId": id, "name": id})
	}
	for _, id := range []string{rules.ModePlan, rules.ModeDefault, rules.ModeAutoEdit, rules.ModeYolo} {
		modes = append(modes, map[string]string{"id": id, "name": id})
	}
	object["models"] = map[string]any{"currentModelId": state.GetModel(), "availableModels": models}
	object["modes"] = map[string]any{"currentModeId": state.GetApprovalMode(), "availableModes": modes}
}

// orNull is for a member that is always there.
func orNull(object map[string]any, name string) {
	if _, given := object[name]; !given {
		object[name] = nil
	}
}

func qwenField(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch {
	case field.IsList():
		items := make([]any, value.List().Len())
		for i := range items {
			items[i] = qwenValue(field, value.List().Get(i))
		}
		return items
	case field.IsMap():
		members := map[string]any{}
		for key, member := range value.Map().Range {
			members[key.String()] = qwenValue(field.MapValue(), member)
		}
		return members
	}
	return qwenValue(field, value)
}

func qwenValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch {
	case ours(field.Message()):
		return qwenObject(value.Message())
	case field.Message() != nil:
		return wellKnown{value.Message().Interface()}
	}
	return value.Interface()
}

type wellKnown struct{ proto.Message }

func (w wellKnown) MarshalJSON() ([]byte, error) { return protojson.Marshal(w.Message) }
