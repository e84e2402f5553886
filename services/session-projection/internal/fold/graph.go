package fold

import sessionv1 "github.com/skein/skein/proto/skein/session/v1"

// graph holds a plan's edges, by position in the list.
type graph struct{ dependencies, dependents [][]int }

// newGraph leaves out edges to unknown todos, repeated edges and those from a todo to itself.
func newGraph(entries []*sessionv1.PlanEntry) graph {
	position := make(map[string]int, len(entries))
	for i, entry := range entries {
		position[todoID(entry)] = i
	}
	g := graph{make([][]int, len(entries)), make([][]int, len(entries))}
	for i, entry := range entries {
		for _, id := range entry.GetMeta().GetQwenTodo().GetBlockedBy() {
			other, known := position[id]
			if !known || other == i {
				continue
			}
			if seen := g.dependents[other]; len(seen) == 0 || seen[len(seen)-1] != i {
				g.dependencies[i], g.dependents[other] = append(g.dependencies[i], other), append(seen, i)
			}
		}
	}
	return g
}

// columns gives each todo the length of its longest chain of dependencies.
// Those in or behind a cycle have none, and go after all the others.
func (g graph) columns() []int32 {
	columns, unplaced := make([]int32, len(g.dependencies)), make([]int, len(g.dependencies))
	var placed []int
	for i, dependencies := range g.dependencies {
		if unplaced[i] = len(dependencies); unplaced[i] == 0 {
			placed = append(placed, i)
		}
	}
	var width int32
	for next := 0; next < len(placed); next++ {
		i := placed[next]
		width = max(width, columns[i]+1)
		for _, dependent := range g.dependents[i] {
			columns[dependent] = max(columns[dependent], columns[i]+1)
			if unplaced[dependent]--; unplaced[dependent] == 0 {
				placed = append(placed, dependent)
			}
		}
	}
	for i := range columns {
		if unplaced[i] > 0 {
			columns[i] = width
		}
	}
	return columns
}
