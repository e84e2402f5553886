package responses

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/skein/skein/pkg/model/internal/wire"
)

type event struct {
	Type     string          `json:"type"`
	Index    int             `json:"output_index"`
	Delta    string          `json:"delta"`
	Item     *item           `json:"item"`
	Response *response       `json:"response"`
	Error    json.RawMessage `json:"error"`
	// Object is set on a response that was not streamed.
	Object string `json:"object"`
}

type response struct {
	Status     string          `json:"status"`
	Output     []*item         `json:"output"`
	Error      json.RawMessage `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Details struct {
			Cached     int64 `json:"cached_tokens"`
			CacheWrite int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
		wire.Charge
	} `json:"usage"`
}

type item struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	Status    string `json:"status"`
	Phase     string `json:"phase"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Encrypted string `json:"encrypted_content"`
	Summary   []part `json:"summary"`
	Content   []struct {
		Text        string        `json:"text"`
		Refusal     string        `json:"refusal"`
		Annotations []wire.Source `json:"annotations"`
	} `json:"content"`
	Action struct {
		Sources []wire.Source `json:"sources"`
	} `json:"action"`

	// streamed is the item's deltas, which stand in if it never comes whole.
	streamed []byte
}

// decoder shows deltas as they come, and builds the turn from whole items, so a lost delta changes nothing.
type decoder struct {
	*wire.Draft
	items   []*item
	byIndex map[int]int
	// silentWork is what the model is doing in an item that may show nothing until it is done.
	silentWork string
}

func (Protocol) Read(response *http.Response, reply *wire.Draft) error {
	err := wire.ReadEvents(response.Body, &decoder{Draft: reply, byIndex: map[int]int{}}, reply)
	if err == nil && reply.Ending == wire.Unfinished {
		return wire.ErrEndedEarly // here a gateway's [DONE] proves nothing, as every response ends in an event of its own
	}
	return err
}

func (d *decoder) Event(data []byte) (last bool, err error) {
	var e event
	if wire.Unmarshal(data, &e) != nil {
		return false, wire.Unreadable(data)
	}
	if e.Object == "response" && json.Unmarshal(data, &e.Response) == nil {
		return true, d.end(e.Response)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "ping", "keepalive", "keep_alive", "in_progress":
		if d.silentWork != "" {
			d.report(wire.Progress{Doing: d.silentWork})
		}
	case "output_item.added", "output_item.done":
		if e.Item == nil {
			return false, wire.Unreadable(data)
		}
		d.Hold(len(data))
		d.put(e.Index, e.Item, kind == "output_item.done")
	case "output_text.delta", "function_call_arguments.delta", "reasoning_summary_text.delta", "reasoning_text.delta":
		d.extend(&e)
	case "completed", "incomplete", "failed", "done":
		if e.Response == nil {
			return false, wire.Unreadable(data)
		}
		e.Response.Status = cmp.Or(e.Response.Status, kind)
		return true, d.end(e.Response)
	default:
		if wire.Present(e.Error) || kind == "error" || kind == e.Type {
			return false, wire.Classify(0, nil, data)
		}
	}
	return false, nil
}

var silentWork = map[string]string{"reasoning": wire.Thinking, "function_call": wire.WritingCall, "web_search_call": wire.Searching}

func (d *decoder) put(index int, it *item, done bool) {
	if at, known := d.byIndex[index]; known && done {
		it.streamed, d.items[at] = d.items[at].streamed, it
	} else {
		d.byIndex[index], d.items = len(d.items), append(d.items, it)
	}
	if d.silentWork = silentWork[it.Type]; done {
		d.silentWork = ""
	}
	d.report(wire.Progress{Doing: cmp.Or(silentWork[it.Type], wire.Writing)})
}

// report allows for silence while a reasoning item is open: OpenAI promises no keep-alives there.
func (d *decoder) report(progress wire.Progress) {
	d.Started, progress.Silent = true, d.silentWork == wire.Thinking
	d.Progress(progress)
}

func (d *decoder) extend(e *event) {
	if e.Delta == "" {
		return
	}
	kind, progress := "reasoning", wire.Progress{Doing: wire.Thinking, Reasoning: e.Delta}
	switch e.Type {
	case "response.output_text.delta":
		kind, progress = "message", wire.Progress{Doing: wire.Writing, Text: e.Delta}
	case "response.function_call_arguments.delta":
		kind, progress = "function_call", wire.Progress{Doing: wire.WritingCall}
	}
	if at, known := d.byIndex[e.Index]; !known || d.items[at].Type != kind {
		d.Hold(0)
		d.put(e.Index, &item{Type: kind}, false)
	}
	it := d.items[d.byIndex[e.Index]]
	it.streamed, d.Size = append(it.streamed, e.Delta...), d.Size+len(e.Delta)
	d.report(progress)
}

func (d *decoder) end(r *response) error {
	u := r.Usage
	d.Usage = wire.Tokens{Input: u.Input, Cached: u.Details.Cached, CacheWrite: u.Details.CacheWrite, Output: u.Output}
	d.Cost = cmp.Or(u.Dollars(), d.Cost)
	switch {
	case wire.Present(r.Error):
		return wire.Classify(0, nil, r.Error)
	case r.Status == "completed", r.Status == "done":
		d.Ending = wire.Complete
	case r.Status == "incomplete" && r.Incomplete.Reason == "content_filter":
		d.Ending = wire.Declined
	case r.Status == "incomplete":
		d.Ending = wire.CutOff
	default:
		return errors.New("the response ended as " + r.Status)
	}
	if len(r.Output) > 0 {
		d.items = r.Output
	}
	d.assemble()
	return nil
}

// assemble turns the items into the draft.
func (d *decoder) assemble() {
	var stored []keptItem
	var said, answers, thoughts []string
	worthKeeping := false
	for _, it := range d.items {
		switch {
		case it == nil:
		case it.Type == "message":
			text := d.textOf(it)
			if said = append(said, text); it.Phase == "final_answer" {
				answers = append(answers, text)
			}
			stored, worthKeeping = append(stored, keptItem{Type: it.Type, Text: text, Phase: it.Phase}), worthKeeping || it.Phase != ""
		case it.Type == "function_call":
			call := d.AddCall()
			call.ID, call.Name = it.CallID, it.Name
			call.Arguments.WriteString(cmp.Or(it.Arguments, string(it.streamed)))
			stored = append(stored, keptItem{Type: it.Type})
		case it.Type == "reasoning":
			for _, summary := range it.Summary {
				thoughts = append(thoughts, summary.Text)
			}
			if text := d.textOf(it); len(it.Summary) == 0 && text != "" {
				thoughts = append(thoughts, text)
			}
			if it.Encrypted != "" {
				stored = append(stored, keptItem{Type: it.Type, ID: it.ID, Encrypted: it.Encrypted, Summary: it.Summary})
				worthKeeping = true
			}
		case it.Type == "web_search_call" && it.Status != "failed":
			d.Searches, d.Sources = d.Searches+1, append(d.Sources, it.Action.Sources...)
		}
	}
	// Remarks on the way are no part of a final answer.
	if len(answers) > 0 {
		said = answers
	}
	d.Text.WriteString(strings.Join(said, "\n\n"))
	d.Reasoning.WriteString(strings.Join(thoughts, "\n\n"))
	d.Size = max(d.Size, d.Text.Len())
	if worthKeeping {
		d.Kept = kept{stored}
	}
}

// textOf also notes a refusal, and the pages that the text cites.
func (d *decoder) textOf(it *item) string {
	var text strings.Builder
	for _, content := range it.Content {
		text.WriteString(content.Text + content.Refusal)
		d.Sources = append(d.Sources, content.Annotations...)
		if content.Refusal != "" {
			d.Ending = wire.Declined
		}
	}
	return cmp.Or(text.String(), string(it.streamed))
}

// Finish has nothing left to do: the last event completes the draft.
func (*decoder) Finish() {}
