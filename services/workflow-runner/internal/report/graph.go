package report

import (
	"fmt"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// The graph's measures, in pixels.
const (
	nodeWidth, nodeHeight = 220, 28
	columnStep, rowStep   = 280, 36
	nodeRunes             = 27
	// maxEdges is where lines stop telling a reader anything. A phase of 1,000 calls that each wait for 1,000 has a million.
	maxEdges = 5000
)

// Graph draws the calls in columns, each to the right of all that it waited for.
type Graph struct {
	Width, Height int
	Nodes         []Node
	// Edges are SVG paths.
	Edges       []string
	HiddenEdges int
}

// Node is one call.
type Node struct {
	Call        *runnerv1.Call
	X, Y        int
	Text, State string
}

// Graph lays out the run's calls.
func (r *Report) Graph() Graph {
	var graph Graph
	placed, heights := map[uint32]Node{}, map[int]int{}
	for _, call := range r.Calls { // a call waits only for earlier ones
		node := Node{Call: call, Text: plaintext.ClipRunes(call.GetLabel(), nodeRunes), State: plaintext.EnumWord(call.GetStatus())}
		for _, id := range call.GetDependsOn() {
			if before, ok := placed[id]; ok {
				node.X = max(node.X, before.X+columnStep)
			}
		}
		node.Y = heights[node.X]
		heights[node.X] += rowStep
		for _, id := range call.GetDependsOn() {
			if before, ok := placed[id]; ok {
				graph.connect(before, node)
			}
		}
		placed[call.GetId()], graph.Nodes = node, append(graph.Nodes, node)
		graph.Width, graph.Height = max(graph.Width, node.X+nodeWidth), max(graph.Height, node.Y+nodeHeight)
	}
	return graph
}

func (g *Graph) connect(from, to Node) {
	if len(g.Edges) == maxEdges {
		g.HiddenEdges++
		return
	}
	x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X, to.Y+nodeHeight/2
	bend := (x1 + x2) / 2
	g.Edges = append(g.Edges, fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, bend, y1, bend, y2, x2, y2))
}
