package chat

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/skein/skein/pkg/model/internal/wire"
)

// callFor finds the call that a piece belongs to. Neither its id nor its index can be relied on.
func (d *decoder) callFor(piece callDelta) *wire.DraftCall {
	if d.byID == nil {
		d.byID, d.byIndex = map[string]*wire.DraftCall{}, map[int]*wire.DraftCall{}
	}
	var call *wire.DraftCall
	if piece.Index != nil {
		call = d.byIndex[*piece.Index]
	}
	if call == nil && len(d.Calls) > 0 {
		// A signature may come alone, before or after the rest of its call.
		latest := d.Calls[len(d.Calls)-1]
		signatureAlone := piece.Function.Name == "" && !wire.Present(piece.Function.Arguments) && wire.Present(piece.ExtraContent)
		if piece.Index == nil || signatureAlone || latest.Name == "" && latest.ID == "" && latest.Extra != nil {
			call = latest
		}
	}
	if known := d.byID[piece.ID]; known != nil && call != nil && call.ID != piece.ID {
		call = known
	}
	if call == nil || startsAnother(call, piece) {
		call = d.AddCall()
		d.Hold(len(piece.ID) + len(piece.Function.Name))
	}
	if piece.ID != "" {
		call.ID, d.byID[piece.ID] = piece.ID, call
	}
	if piece.Index != nil {
		d.byIndex[*piece.Index] = call
	}
	return call
}

func startsAnother(call *wire.DraftCall, piece callDelta) bool {
	if piece.ID != "" && call.ID != "" {
		return piece.ID != call.ID
	}
	// With no ids to go by, a name after finished arguments is the only sign.
	soFar := call.Arguments.String()
	return piece.Function.Name != "" && call.Name != "" && strings.HasSuffix(soFar, "}") && json.Valid([]byte(soFar)) &&
		(piece.Function.Name != call.Name || argumentsOf(piece) != "" || piece.ID != "")
}

func (d *decoder) extend(call *wire.DraftCall, piece callDelta) {
	call.Name = cmp.Or(piece.Function.Name, call.Name)
	d.AddArguments(call, argumentsOf(piece))
	if wire.Present(piece.ExtraContent) {
		call.Extra = piece.ExtraContent
		d.Hold(len(piece.ExtraContent))
	}
}

// argumentsOf takes a piece of JSON text, or a whole object.
func argumentsOf(piece callDelta) (text string) {
	if raw := piece.Function.Arguments; wire.Present(raw) && wire.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}
