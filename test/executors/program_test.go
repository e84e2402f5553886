package executors

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// logVariable makes the test binary a small coding agent, and names the folder in which it logs what it is sent.
const logVariable = "TEST_AGENT_LOG"

func TestMain(m *testing.M) {
	if dir := os.Getenv(logVariable); dir != "" {
		(&program{dir: dir, input: bufio.NewReader(os.Stdin), mode: "yolo"}).serve()
		return
	}
	m.Run()
}

type object = map[string]any

// program speaks the Agent Client Protocol. A task is a list of steps, separated by ";", and each
// prompt of a session goes on after the step at which the last one ended.
type program struct {
	dir   string
	input *bufio.Reader

	session, cwd, mode, model string
	effort, lastResult        string
	calls                     int
}

func (p *program) send(message object) {
	message["jsonrpc"] = "2.0"
	_ = json.NewEncoder(os.Stdout).Encode(message)
}

func (p *program) receive() gjson.Result {
	line, err := p.input.ReadString('\n')
	if err != nil {
		os.Exit(0)
	}
	p.log(line)
	return gjson.Parse(line)
}

func (p *program) log(line string) {
	if file, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = file.WriteString(line)
		_ = file.Close()
	}
}

func (p *program) update(kind string, fields object) {
	fields["sessionUpdate"] = kind
	p.send(object{"method": "session/update", "params": object{"sessionId": p.session, "update": fields}})
}

func (p *program) serve() {
	for {
		request := p.receive()
		if !request.Get("id").Exists() {
			continue
		}
		result, failure := p.answer(request.Get("method").Str, request.Get("params"))
		if failure != nil {
			p.send(object{"id": request.Get("id").Value(), "error": failure})
			if os.Getenv("TEST_AGENT_QUITS") != "" {
				os.Exit(1)
			}
		} else {
			p.send(object{"id": request.Get("id").Value(), "result": result})
		}
	}
}

func (p *program) answer(method string, params gjson.Result) (result, failure object) {
	offer := object{
		"modes":  object{"currentModeId": "yolo", "availableModes": []object{{"id": "yolo"}, {"id": "default"}}},
		"models": object{"currentModelId": "small", "availableModels": []object{{"modelId": "small"}, {"modelId": "large[1m]"}}},
	}
	// Only the large model has a choice of effort.
	efforts := object{"configOptions": []object{{
		"id": "thinking", "category": "thought_level", "currentValue": "low", "options": []object{{"value": "low"}, {"value": "high"}},
	}}}
	switch method {
	case "initialize":
		return object{"protocolVersion": 1, "agentCapabilities": object{"loadSession": os.Getenv("TEST_AGENT_FORGETS") == ""}}, nil
	case "session/new":
		p.session, p.cwd, p.mode, p.model = fmt.Sprint("s", time.Now().UnixNano()), params.Get("cwd").Str, "yolo", "small"
		offer["sessionId"] = p.session
		return offer, nil
	case "session/load":
		p.session, p.cwd = params.Get("sessionId").Str, params.Get("cwd").Str
		for range 3000 {
			p.say("history ")
		}
		return offer, nil
	case "session/set_mode":
		p.mode = params.Get("modeId").Str
	case "session/set_model":
		p.model = params.Get("modelId").Str
		return efforts, nil
	case "session/set_config_option":
		p.effort = params.Get("configId").Str + "=" + params.Get("value").Str
	case "session/prompt":
		return p.prompt(params.Get("prompt.1.text").Str)
	}
	return object{}, nil
}

func (p *program) say(text string) {
	p.update("agent_message_chunk", object{"content": object{"type": "text", "text": text}})
}

func (p *program) prompt(task string) (result, failure object) {
	saved := filepath.Join(p.dir, p.session)
	if left, err := os.ReadFile(saved); err == nil {
		task = string(left)
	}
	ended := object{"stopReason": "end_turn", "usage": object{"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}}
	for task != "" {
		var step string
		step, task, _ = strings.Cut(task, ";")
		_ = os.WriteFile(saved, []byte(task), 0o600)
		switch verb, operand, _ := strings.Cut(strings.TrimSpace(step), " "); verb {
		case "say":
			p.say(strings.NewReplacer("{result}", p.lastResult, "{model}", p.model, "{effort}", p.effort).Replace(operand))
			return ended, nil
		case "error":
			code, message, _ := strings.Cut(operand, " ")
			return nil, object{"code": json.Number(code), "message": message}
		case "stop":
			p.say("half of an")
			return object{"stopReason": operand}, nil
		default:
			if !p.do(verb, operand) {
				return ended, nil
			}
		}
	}
	return ended, nil
}

// do reports whether the turn goes on.
func (p *program) do(verb, operand string) bool {
	shell := func(line string) func() ([]byte, error) {
		return func() ([]byte, error) {
			command := exec.Command("sh", "-c", line)
			command.Dir = p.cwd
			return command.CombinedOutput()
		}
	}
	path := filepath.Join(p.cwd, operand)
	file := []object{{"path": path}}
	switch verb {
	case "run", "run-unasked":
		return p.tool(object{"kind": "execute", "title": "Shell", "rawInput": object{"command": operand}}, verb == "run", shell(operand))
	case "run-unexplained":
		return p.tool(object{"kind": "execute", "title": "Shell"}, true, shell(operand))
	case "unasked":
		return p.tool(gjson.Parse(operand).Value().(object), false, shell("true"))
	case "asked":
		return p.tool(gjson.Parse(operand).Value().(object), true, shell("touch done"))
	case "plan":
		p.say(operand)
		p.update("plan", object{"entries": []object{}})
	case "stray":
		p.say(operand)
		p.update("tool_call_update", object{"toolCallId": "earlier", "rawOutput": "more output"})
	case "leak":
		key := os.Getenv("TEST_AGENT_KEY")
		p.say(key[:5])
		p.say(key[5:])
		return p.do("run", "echo "+key)
	case "write":
		write := func() ([]byte, error) { return nil, os.WriteFile(path, []byte("written\n"), 0o644) }
		return p.tool(object{"kind": "edit", "title": "Write", "locations": file}, true, write)
	case "read":
		return p.tool(object{"kind": "read", "title": "Read", "locations": file}, false, func() ([]byte, error) { return os.ReadFile(path) })
	case "spend":
		p.update("agent_message_chunk", object{"_meta": object{"usage": object{"inputTokens": json.Number(operand), "outputTokens": 1}}})
	case "mode":
		p.update("current_mode_update", object{"currentModeId": operand})
	case "crash":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise\n", 5000), "\x1b[31mout of cheese\x1b[0m with", os.Getenv("TEST_AGENT_KEY"))
		os.Exit(7)
	case "garbage":
		fmt.Println("Segmentation fault?")
	case "hang":
		fmt.Fprintln(os.Stderr, "thinking hard")
		p.log("{\"method\": \"hanging\"}\n")
		time.Sleep(time.Hour)
	}
	return true
}

func (p *program) tool(call object, asks bool, run func() ([]byte, error)) (allowed bool) {
	p.calls++
	id := fmt.Sprint("call", p.calls)
	call["toolCallId"], call["status"] = id, "pending"
	p.say("Let me see.")
	p.update("tool_call", call)
	if asks && p.mode == "default" {
		options := []object{
			{"kind": "allow_always", "optionId": "always"}, {"kind": "allow_once", "optionId": "once"}, {"kind": "reject_once", "optionId": "no"},
		}
		params := object{"sessionId": p.session, "toolCall": object{"toolCallId": id}, "options": options}
		p.send(object{"id": id, "method": "session/request_permission", "params": params})
		answer := p.receive()
		for answer.Get("id").Str != id {
			answer = p.receive()
		}
		if !slices.Contains([]string{"once", "always"}, answer.Get("result.outcome.optionId").Str) {
			return false
		}
	}
	p.update("tool_call_update", object{"toolCallId": id, "status": "in_progress"})
	output, err := run()
	status := "completed"
	if p.lastResult = strings.TrimSpace(string(output)); err != nil {
		status, p.lastResult = "failed", p.lastResult+err.Error()
	}
	p.update("tool_call_update", object{"toolCallId": id, "status": status, "rawOutput": p.lastResult})
	return true
}
