package fold_test

import (
	"fmt"
	"testing"
)

// longSession is the worst case: one plan, and every event about it.
func longSession(length int) []event {
	var events []event
	for i := 0; len(events) < length; i++ {
		id := fmt.Sprint("c", i)
		events = append(events, plan("p", "a:completed", "b:in_progress", "c<a,b", "d<c"),
			call(id, "b"), callBecomes(id, "completed", "t"+id), task(id, []string{"completed", "failed"}[i%2], float64(i)), artifact(id, id))
	}
	return numbered(events)
}

var lengths = []int{500, 50_000}

func BenchmarkOpen(b *testing.B) {
	for _, length := range lengths {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			events := longSession(length)
			for b.Loop() {
				open(events)
			}
		})
	}
}

func BenchmarkNewEvent(b *testing.B) {
	for _, length := range lengths {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			view, _ := open(longSession(length))
			news := []event{task("c0", "running", 0), plan("p", "a", "b", "c<a,b", "d<c"), task("c0", "failed", 0), artifact("c1", "again")}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				view.Apply(news[i%len(news)])
				view.Changes()
			}
		})
	}
}
