package runner_test

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// A run with reuse gives exactly the result and the files of one without, whatever has changed since earlier runs.
func TestReuseChangesNothingButTheCost(t *testing.T) {
	const seeds, rounds = 8, 6
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := newBench(t)
			b.model.OnFunc("task", pureModel)
			p := newProject(rand.New(rand.NewPCG(seed, 15)))
			var reused int32
			var changes []string
			for round := range rounds {
				// The plain run has a store of its own, or it would hand the other all of its replies.
				plain := p.runIn(b.otherStore(fmt.Sprint("plain", round)), fmt.Sprint("plain", round))
				cheap := p.runIn(b, fmt.Sprint("checkout", round%2), reuse)
				if cheap.result != plain.result || !maps.Equal(cheap.files, plain.files) || !slices.Equal(cheap.failures, plain.failures) {
					t.Fatalf("after %q, with reuse:\n%+v\nand without:\n%+v\nscript:\n%s", changes, cheap, plain, p.script())
				}
				if cheap.paid+cheap.reused != plain.paid {
					t.Fatalf("after %q, %d turns were paid and %d reused, of %d", changes, cheap.paid, cheap.reused, plain.paid)
				}
				if again := p.runIn(b, "elsewhere", reuse); again.paid != 0 || again.result != plain.result {
					t.Fatalf("after %q and no further change, %d turns were paid, for %s", changes, again.paid, again.result)
				}
				reused += cheap.reused
				changes = append(changes, p.change())
			}
			if reused == 0 {
				t.Error("no turn was reused across a change")
			}
		})
	}
}

// otherStore is another runner on the same model, with nothing stored.
func (b *bench) otherStore(name string) *bench {
	other := *b
	other.root = filepath.Join(b.root, "stores", name)
	runner := other.process(false)
	runner.root = b.root
	return runner
}

// pureModel answers by a hash of all that it is sent, but for call ids and the working folder's path.
// A prompt is "task LANE ...". Agents write only to their lane's file, so that lanes do not race.
func pureModel(r *scripted.Request) scripted.Reply {
	_, folder, _ := strings.Cut(r.System, "working folder, ")
	hash := fnv.New64()
	fmt.Fprint(hash, strings.ReplaceAll(r.System, folder, ""), r.ToolNames())
	turns := 0
	for _, m := range r.Messages {
		fmt.Fprint(hash, m.Role, strings.ReplaceAll(m.Text, folder, ""))
		turns += len(m.Calls)
	}
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	source, own := fmt.Sprint("src/", random.IntN(sourceFiles)), "out/"+strings.Fields(r.Prompt)[1]
	word := fmt.Sprintf("%04x", random.IntN(1<<16))
	if turns >= 4 {
		return scripted.Say(word)
	}
	return []scripted.Reply{
		readOf(source), readOf(folder + "/" + source), readOf(own),
		scripted.Use("grep_search", map[string]string{"pattern": "7", "path": "src"}),
		scripted.Use("glob", map[string]string{"pattern": "src/*"}),
		scripted.Use("write_file", map[string]string{"file_path": folder + "/" + own, "content": word}),
		shell("cat " + source + " >> " + own),
		scripted.Say(word),
	}[random.IntN(8)]
}

const sourceFiles = 6

// project is all that a run depends on.
type project struct {
	random *rand.Rand
	files  map[string]string
	deny   string
	// lanes has the words of each step's prompt. A step that ends in + is also told the answer before it.
	lanes [][]string
}

func newProject(random *rand.Rand) *project {
	p := &project{random: random, files: map[string]string{"out/.keep": ""}}
	for i := range sourceFiles {
		p.files[fmt.Sprint("src/", i)] = fmt.Sprintln(random.IntN(100))
	}
	for range 3 {
		p.lanes = append(p.lanes, []string{p.step(), p.step()})
	}
	return p
}

func (p *project) step() string { return []string{"look", "look+", "fix", "fix+"}[p.random.IntN(4)] }

func (p *project) change() string {
	source, lane := fmt.Sprint("src/", p.random.IntN(sourceFiles)), p.random.IntN(len(p.lanes))
	switch p.random.IntN(8) {
	case 0:
		p.files["AGENTS.md"] = fmt.Sprintln("Rule", p.random.IntN(2))
		return "instructions"
	case 1:
		p.deny = []string{``, `"Read(` + source + `)"`, `"Edit(out/0)"`, `"Bash(cat *)"`, `"Glob"`}[p.random.IntN(5)]
		return "deny " + p.deny
	case 2:
		p.lanes[lane] = append(p.lanes[lane], p.step())
		return "a new step"
	case 3:
		p.lanes[lane][0] = p.step()
		return "a prompt"
	case 4:
		delete(p.files, source)
		return "no " + source
	default:
		p.files[source] = fmt.Sprintln(p.random.IntN(100))
		return "edit " + source
	}
}

func (p *project) script() string {
	var script strings.Builder
	script.WriteString("return parallel([\n")
	for lane, steps := range p.lanes {
		script.WriteString("async () => { const a = []\n")
		for _, step := range steps {
			told := "''"
			if strings.HasSuffix(step, "+") {
				told = "a.at(-1)"
			}
			fmt.Fprintf(&script, "  a.push(await agent('task %d %s ' + %s))\n", lane, step, told)
		}
		script.WriteString("  return a },\n")
	}
	return script.String() + "])"
}

// effects are what a run gave, and what it cost.
type effects struct {
	result       string
	files        map[string]string
	failures     []string
	paid, reused int32
}

// runIn checks the project out in a folder, and runs its script there.
func (p *project) runIn(runner *bench, folder string, options ...startOption) effects {
	b := *runner
	b.project = filepath.Join(b.root, folder)
	b.check(os.RemoveAll(b.project))
	for name, text := range p.files {
		b.write(name, text)
	}
	b.settings(`{"permissions": {"deny": [` + p.deny + `]}}`)
	o := b.next(p.script(), options...)
	if o.GetRun().GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		b.Fatalf("run = %v", o.GetRun())
	}
	e := effects{result: o.result, files: map[string]string{}, paid: int32(len(b.model.Requests(""))), reused: o.GetRun().GetReused().GetTurns()}
	for lane := range p.lanes {
		e.files[fmt.Sprint(lane)] = b.read(fmt.Sprint("out/", lane))
	}
	for _, failure := range o.GetRun().GetFailures() {
		e.failures = append(e.failures, strings.ReplaceAll(failure.GetError(), b.project, ""))
	}
	slices.Sort(e.failures)
	return e
}
