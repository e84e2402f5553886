package runner_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestARunawayScriptFailsAloneBesideAHealthyRun(t *testing.T) {
	b := newBench(t)
	runawaysEnded := make(chan struct{})
	b.model.On("healthy", scripted.Reply{Text: "well", Hold: runawaysEnded})
	healthy := b.start(`return [await agent('healthy'), await agent('still')]`)

	causes := map[string]string{}
	for source, cause := range map[string]string{
		`const hoard = []; for (;;) hoard.push('x'.repeat(1 << 20) + hoard.length)`: "memory",
		`while (true) {}`:                               "CPU",
		`/^(a+)+(?=b)\1$/.test('a'.repeat(64))`:         "CPU",
		`const deeper = () => [deeper()]; deeper()`:     "stack",
		`await new Promise(() => 'nothing settles it')`: "never",
	} {
		id := b.start("", func(r *runnerv1.StartRunRequest) {
			r.Script = &runnerv1.Script{Source: new("await agent('first');\n" + source)}
		})
		causes[id] = cause
	}
	for id, cause := range causes {
		if run := b.wait(id).GetRun(); run.GetStatus() != failed || !strings.Contains(run.GetError(), cause) || run.GetAgents().GetCompleted() != 1 {
			t.Errorf("want a failure that names %q, with its agent kept: %v", cause, run)
		}
	}
	close(runawaysEnded)
	b.wait(healthy).want(completed, `["well","still"]`)
}
