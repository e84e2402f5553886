package runner_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// node is a piece of a generated script: an agent, or a way of combining pieces.
type node struct {
	kind     string // agent, sequence, parallel, pipeline, promises or relay
	children []*node
	site     string
	prompt   string
	writes   bool
	// command, if set, makes the piece an exec() that stands in for its agent.
	command string
}

type generator struct {
	*rand.Rand
	sites int
	// repeats has readers share a few prompts.
	repeats bool
}

func (g *generator) agent() *node { return g.agentThat(g.IntN(5) < 2) }

func (g *generator) agentThat(writes bool) *node {
	g.sites++
	n := &node{kind: "agent", site: fmt.Sprint("site", g.sites), writes: writes}
	if n.prompt = "read " + n.site; n.writes {
		n.prompt = "write " + n.site
	} else if g.repeats {
		n.prompt = fmt.Sprint("read shared", g.IntN(2))
	}
	return n
}

func (g *generator) fixAndCheck() *node {
	return &node{kind: "sequence", children: []*node{g.agentThat(true), g.agentThat(false)}}
}

func (g *generator) script(depth int) *node {
	if depth == 1 && g.IntN(3) == 0 {
		return g.fixAndCheck()
	}
	if depth == 2 && g.repeats && g.IntN(2) == 0 {
		return &node{kind: "parallel", children: []*node{g.fixAndCheck(), g.fixAndCheck(), g.fixAndCheck(), g.fixAndCheck()}}
	}
	if depth == 0 || depth < 3 && g.IntN(4) == 0 {
		return g.agent()
	}
	n := &node{kind: []string{"sequence", "sequence", "parallel", "pipeline", "promises", "relay"}[g.IntN(6)]}
	for range 2 + g.IntN(2) {
		n.children = append(n.children, g.script(depth-1))
	}
	return n
}

func (n *node) all() []*node {
	nodes := []*node{n}
	for _, child := range n.children {
		nodes = append(nodes, child.all()...)
	}
	return nodes
}

func (n *node) writers() (prompts []string) {
	for _, each := range n.all() {
		if each.writes {
			prompts = append(prompts, each.prompt)
		}
	}
	return prompts
}

// edit rewords a prompt, adds an agent, or puts a fan-out in sequence.
func (g *generator) edit(root *node) {
	nodes := root.all()
	fanOuts := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.kind == "agent" || n.kind == "sequence" })
	switch n := nodes[g.IntN(len(nodes))]; {
	case len(fanOuts) > 0 && g.IntN(3) == 0:
		fanOuts[g.IntN(len(fanOuts))].kind = "sequence"
	case n.kind == "agent":
		n.prompt += " again"
	default:
		n.children = slices.Insert(n.children, g.IntN(len(n.children)+1), g.agent())
	}
}

func (n *node) code() string {
	var thunks []string
	for _, child := range n.children {
		thunks = append(thunks, "() => "+child.code())
	}
	list := "[" + strings.Join(thunks, ", ") + "]"
	call := fmt.Sprintf("agent(%q)", n.prompt)
	if n.command != "" {
		call = fmt.Sprintf("exec(%q).then((ran) => ran.stdout)", n.command)
	}
	return map[string]string{
		"agent":    fmt.Sprintf("%s.then((answer) => log(JSON.stringify({ site: %q, answer })))", call, n.site),
		"sequence": "(async () => { for (const step of " + list + ") await step() })()",
		"parallel": "parallel(" + list + ")",
		"pipeline": "pipeline(" + list + ", (item) => item, (item) => item())",
		// Each step has a lane of its own, and waits for the lane before it.
		"relay":    "((turn) => parallel(" + list + ".map((step) => () => turn = turn.then(step))))(Promise.resolve())",
		"promises": "Promise.all(" + list + ".map((start) => start()))",
	}[n.kind]
}

// relation is what the script's shape alone says of a site.
type relation struct {
	prompt string
	// before must end before it starts. beside share its lane through raw promises, so they may.
	before, beside []string
}

func (n *node) relate(before, beside []string, into map[string]relation) {
	if n.kind == "agent" {
		into[n.site] = relation{n.prompt, before, beside}
	}
	if n.kind == "promises" {
		beside = slices.Concat(beside, n.writers())
	}
	for _, child := range n.children {
		child.relate(before, beside, into)
		if n.kind == "sequence" || n.kind == "relay" {
			before = slices.Concat(before, child.writers())
		}
	}
}
