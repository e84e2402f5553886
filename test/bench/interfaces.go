package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// An opener makes an interface ready, and keeps it so for as long as use runs.
type opener func(r *rig, use func(system) error) error

// interfaces does the same jobs through each interface. A command's time includes its start. A server is already up.
func (b *bench) interfaces() {
	command := func(work system) opener {
		return func(_ *rig, use func(system) error) error { return use(work) }
	}
	served := func(work func(*server, job) (string, error)) opener {
		return func(r *rig, use func(system) error) error {
			return r.withServer(func(v *server) error { return use(timed(func(j job) (string, error) { return work(v, j) })) })
		}
	}
	jobs := []job{{lanes: 1, steps: 1}, {lanes: 1000, steps: 1}, {lanes: 1, steps: 1, reads: 200}}
	t := b.table("Through each interface", "Interface", "One agent, s", "1,000 agents, s", "An agent of 200 turns, s")
	for _, row := range []struct {
		name string
		open opener
	}{
		{"`skein run`, start to exit", command(skein)},
		{"`skein chat -p`, start to exit", command(commandLine("chat", "-p", launchPrompt))},
		{"gRPC, with every event", served((*server).overGRPC)},
		{"REST and SSE, with every event", served((*server).overREST)},
		{"ACP, a new session and a prompt", overACP},
		{"MCP, a tool call", overMCP},
	} {
		t.row(row.name, func() ([]string, error) {
			walls, err := withRig(func(r *rig) (walls []float64, _ error) {
				err := row.open(r, func(work system) (err error) {
					walls, err = b.medians(func() ([]float64, error) { return r.timeEach(work, jobs) })
					return err
				})
				return walls, err
			})
			return cells("%.3f|%.3f|%.3f", walls...), err
		})
	}
}

func (r *rig) timeEach(work system, jobs []job) (walls []float64, _ error) {
	for _, j := range jobs {
		spent, _, err := r.do(work, j)
		if err != nil {
			return nil, err
		}
		walls = append(walls, spent.wall)
	}
	return walls, nil
}

// timed is the system that asks a process which is already running.
func timed(ask func(job) (string, error)) system {
	return func(_ *rig, j job) (cost, error) {
		start := time.Now()
		answer, err := ask(j)
		return cost{wall: time.Since(start).Seconds(), stdout: answer}, err
	}
}

func overACP(r *rig, use func(system) error) error {
	return r.withStdio("acp", object{"protocolVersion": 1}, func(p *stdio) error {
		return use(timed(func(job) (string, error) {
			var session struct{ SessionID string }
			if _, err := p.call("session/new", object{"cwd": r.project, "mcpServers": []any{}}, &session); err != nil {
				return "", err
			}
			prompt := []object{{"type": "text", "text": launchPrompt}}
			return p.call("session/prompt", object{"sessionId": session.SessionID, "prompt": prompt}, nil)
		}))
	})
}

func overMCP(r *rig, use func(system) error) error {
	hello := object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "bench", "version": "1"}}
	return r.withStdio("mcp", hello, func(p *stdio) error {
		if err := p.send(object{"method": "notifications/initialized"}); err != nil {
			return err
		}
		return use(timed(func(j job) (string, error) {
			arguments := object{"name": "bench", "args": j.args()}
			return p.call("tools/call", object{"name": "workflow", "arguments": arguments, "_meta": object{"progressToken": 1}}, nil)
		}))
	})
}

// stdio is a process that speaks JSON-RPC, a message to a line, as both ACP and MCP do.
type stdio struct {
	input  io.Writer
	output *bufio.Reader
	lastID int
}

func (r *rig) withStdio(subcommand string, hello object, use func(*stdio) error) error {
	command, err := r.skein(subcommand)
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(err, inputErr, outputErr); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	p := &stdio{input: input, output: bufio.NewReader(output)}
	if _, err = p.call("initialize", hello, nil); err == nil {
		err = use(p)
	}
	return errors.Join(err, input.Close(), command.Wait())
}

func (p *stdio) send(message object) error {
	message["jsonrpc"] = "2.0"
	_, err := fmt.Fprintln(p.input, encode(message))
	return err
}

// call gives all that the process wrote up to its reply, and decodes the reply into result, unless that is nil.
func (p *stdio) call(method string, params object, result any) (string, error) {
	p.lastID++
	if err := p.send(object{"id": p.lastID, "method": method, "params": params}); err != nil {
		return "", err
	}
	var written strings.Builder
	for {
		line, err := p.output.ReadBytes('\n')
		written.Write(line)
		message := struct{ Method, Result, Error any }{Result: result}
		switch err := errors.Join(err, json.Unmarshal(line, &message)); {
		case err != nil:
			return "", fmt.Errorf("%s: %w", method, err)
		case message.Error != nil:
			return "", fmt.Errorf("%s: %v", method, message.Error)
		case message.Method == nil:
			return written.String(), nil
		}
	}
}
