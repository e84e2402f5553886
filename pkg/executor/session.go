package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/plaintext"
)

const (
	// leastStartTime is what a program gets for each step of its start, however short the limit on a stall.
	leastStartTime = 45 * time.Second
	closeTime      = 5 * time.Second
)

// session is one conversation in a program. It belongs to the goroutine of its call.
type session struct {
	*spec
	process *process
	events  <-chan event
	id      string
	// askingMode is the mode that it was put in; empty if it has no modes.
	askingMode string
}

// response is how a request ended.
type response struct {
	result gjson.Result
	err    error
}

// send does not wait. The channel stays empty if the program breaks, since its process then has the better story.
func (s *session) send(ctx context.Context, method string, params object) <-chan response {
	answered := make(chan response, 1)
	go func() {
		raw, err := acp.SendRequest[json.RawMessage](s.process.conn, context.WithoutCancel(ctx), method, params)
		if err != nil && !s.stillConnected() {
			return
		}
		answered <- response{gjson.ParseBytes(raw), err}
	}()
	return answered
}

// stillConnected waits a moment, as a write to a program that has just died fails before its end is noticed.
func (s *session) stillConnected() bool {
	select {
	case <-s.process.conn.Done():
		return false
	case <-time.After(exitGrace / 4):
		return s.process.alive()
	}
}

// request is for all but prompts. What the program says meanwhile, such as a loaded session's history, is dropped.
func (s *session) request(ctx context.Context, method string, params object) (gjson.Result, error) {
	patience := max(s.stall, leastStartTime)
	answered, timeout := s.send(ctx, method, params), time.After(patience)
	for {
		select {
		case r := <-answered:
			return r.result, r.err
		case e := <-s.events:
			e.decline()
		case <-s.process.broken:
			return gjson.Result{}, s.process.fault
		case <-timeout:
			return gjson.Result{}, fmt.Errorf("did not answer %s within %s", method, patience)
		case <-ctx.Done():
			return gjson.Result{}, ctx.Err()
		}
	}
}

func (e event) decline() {
	if e.answer != nil {
		e.answer <- ""
	}
}

// open loads an earlier session if the program can, and otherwise makes a new one. It is then ready for a prompt.
func (s *session) open(ctx context.Context, earlier string) (loaded bool, err error) {
	if err := s.initialize(ctx); err != nil {
		return false, err
	}
	var offered gjson.Result
	if method := s.loadMethod(); method != "" && earlier != "" {
		params := s.parameters()
		params["sessionId"] = earlier
		offered, err = s.request(ctx, method, params)
		if _, declined := errors.AsType[*acp.RequestError](err); err != nil && (!declined || s.outage(err) != nil) {
			return false, err
		}
		s.id, loaded = earlier, err == nil
	}
	if !loaded {
		if offered, err = s.request(ctx, acp.AgentMethodSessionNew, s.parameters()); err != nil {
			return false, err
		}
		if s.id = offered.Get("sessionId").String(); s.id == "" {
			return false, errors.New("began a session and gave it no id")
		}
	}
	if err := s.makeAsk(ctx, offered); err != nil {
		return false, err
	}
	if offered, err = s.choose(ctx, offered, "model", s.model); err != nil {
		return false, err
	}
	_, err = s.choose(ctx, offered, "effort", s.effort)
	return loaded, err
}

func (s *session) initialize(ctx context.Context) error {
	if s.process.capabilities.Exists() {
		return nil
	}
	const version = 1
	result, err := s.request(ctx, acp.AgentMethodInitialize, object{
		"protocolVersion": version, "clientInfo": object{"name": "skein", "version": "1"},
		"clientCapabilities": object{"fs": object{"readTextFile": false, "writeTextFile": false}, "terminal": false},
	})
	if err != nil {
		return err
	}
	if theirs := result.Get("protocolVersion"); theirs.Int() != version {
		return fmt.Errorf("speaks version %q of the Agent Client Protocol, and Skein version %d", theirs, version)
	}
	s.process.capabilities = gjson.Parse(cmp.Or(result.Get("agentCapabilities").Raw, "{}"))
	return nil
}

func (s *session) can(capability string) bool {
	value := s.process.capabilities.Get(capability)
	return value.IsObject() || value.Bool()
}

func (s *session) loadMethod() string {
	switch {
	case s.can("sessionCapabilities.resume"):
		return acp.AgentMethodSessionResume
	case s.can("loadSession"):
		return acp.AgentMethodSessionLoad
	}
	return ""
}

func (s *session) parameters() object {
	params := object{"cwd": s.env.Root, "mcpServers": []any{}}
	if s.program.Name == programs.Claude {
		// An ask rule beats any allow rule in its own settings.
		everyTool := strings.Fields("Bash Read Glob Grep Edit Write NotebookEdit WebFetch WebSearch Skill Agent Task mcp__*")
		options := object{
			"settings": object{"permissions": object{"ask": everyTool}},
			// These would take it out of its folder, or have it work after its call has ended.
			"disallowedTools": []string{"EnterWorktree", "CronCreate", "RemoteTrigger"},
		}
		if !s.trusted {
			options["settingSources"] = []string{"user"}
		}
		params["_meta"] = object{"claudeCode": object{"options": options}}
	}
	return params
}

// choice is one value of a setting that a session offers.
type choice struct{ id, name string }

// setting is a mode, a model or an effort that can be chosen, and how.
type setting struct {
	current string
	choices []choice
	method  string
	// params lack the chosen value, which goes under field.
	params object
	field  string
}

// settingOf reads a session's offer. Programs give it as a configuration option, or in the fields of an earlier draft.
func settingOf(offered gjson.Result, what string) (found setting) {
	add := func(list gjson.Result, idField string) {
		for _, item := range list.Array() {
			if id := item.Get(idField); id.Exists() {
				found.choices = append(found.choices, choice{id.String(), item.Get("name").String()})
			}
		}
	}
	category := map[string]string{"mode": "mode", "model": "model", "effort": "thought_level"}[what]
	switch option := offered.Get(`configOptions.#(category=="` + category + `")`); {
	case what == "mode" && offered.Get("modes").IsObject():
		found = setting{current: offered.Get("modes.currentModeId").String(), method: "session/set_mode", params: object{}, field: "modeId"}
		add(offered.Get("modes.availableModes"), "id")
	case option.Exists():
		found = setting{current: option.Get("currentValue").String(), method: "session/set_config_option", field: "value"}
		found.params = object{"configId": option.Get("id").String()}
		add(option.Get("options"), "value")
		add(option.Get("options.#.options|@flatten"), "value") // those in groups
	case what == "model":
		current := offered.Get("models.currentModelId").String()
		found = setting{current: current, method: "session/set_model", params: object{}, field: "modelId"}
		add(offered.Get("models.availableModels"), "modelId")
	}
	return found
}

func (s *session) set(ctx context.Context, to setting, id string) (gjson.Result, error) {
	to.params["sessionId"], to.params[to.field] = s.id, id
	return s.request(ctx, to.method, to.params)
}

// makeAsk puts the program in the mode in which it asks, whatever its own settings say.
func (s *session) makeAsk(ctx context.Context, offered gjson.Result) error {
	mode := settingOf(offered, "mode")
	// Each of Codex's modes would undo its arguments, which make it ask more.
	if len(mode.choices) == 0 || s.program.Name == programs.Codex {
		return nil
	}
	for _, asking := range []string{"default", "ask", "manual", "approve", "untrusted", "read-only"} {
		if slices.ContainsFunc(mode.choices, func(c choice) bool { return c.id == asking }) {
			s.askingMode = asking
			_, err := s.set(ctx, mode, asking)
			return err
		}
	}
	return fmt.Errorf("has no mode that is known to ask before it acts: its modes are %s", mode.names())
}

// choose sets the model or the effort, and gives what the session offers after that.
func (s *session) choose(ctx context.Context, offered gjson.Result, what, wanted string) (gjson.Result, error) {
	if wanted == "" {
		return offered, nil
	}
	options := settingOf(offered, what)
	if len(options.choices) == 0 {
		return offered, fmt.Errorf("offers no choice of %s, so it cannot use %q", what, wanted)
	}
	id := options.find(wanted)
	if id == "" {
		return offered, fmt.Errorf("has no %s %q: it offers %s", what, wanted, options.names())
	}
	if id == options.current {
		return offered, nil
	}
	result, err := s.set(ctx, options, id)
	if result.Get("configOptions").Exists() {
		offered = result // the efforts depend on the model
	}
	return offered, err
}

// find takes an id or a name, or else an id without its variant, as "opus" for "opus[1m]".
func (s setting) find(wanted string) string {
	for _, spelling := range []func(choice) string{
		func(c choice) string { return c.id },
		func(c choice) string { return c.name },
		func(c choice) string { return c.id[:strings.IndexAny(c.id+"[", "[(")] },
	} {
		if i := slices.IndexFunc(s.choices, func(c choice) bool { return strings.EqualFold(spelling(c), wanted) }); i >= 0 {
			return s.choices[i].id
		}
	}
	return ""
}

func (s setting) names() string {
	ids := make([]string, len(s.choices))
	for i, c := range s.choices {
		ids[i] = c.id
	}
	return plaintext.List(ids, 20)
}

// interrupt asks the program to end its turn.
func (s *session) interrupt(ctx context.Context) {
	// A program that has stopped reading would block the write. If it fails, so does the prompt.
	go func() {
		_ = s.process.conn.SendNotification(ctx, acp.AgentMethodSessionCancel, object{"sessionId": s.id})
	}()
}

// close frees the session's memory, and reports whether the program is fit for another call.
func (s *session) close(ctx context.Context) bool {
	if !s.can("sessionCapabilities.close") {
		s.process.unclosed++
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, closeTime)
	defer cancel()
	_, err := s.request(ctx, acp.AgentMethodSessionClose, object{"sessionId": s.id})
	return err == nil
}
