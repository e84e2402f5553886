package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Here the model is a pure function of its request, and every file holds "name=version;". People edit the
// inputs at any moment. A writer copies an input's version into a file of its own, and a reader answers with
// the versions that it read. So the files alone say what each result has to be.

var (
	inputs      = []string{"in0", "in1", "in2"}
	fileVersion = regexp.MustCompile(`(\w+)=(\d+);`)
)

func versionsIn(text string) map[string]int {
	versions := map[string]int{}
	for _, match := range fileVersion.FindAllStringSubmatch(text, -1) {
		versions[match[1]] = must(strconv.Atoi(match[2]))
	}
	return versions
}

// fixReviewCheck is two lanes that end in the same call. The first has a slow fix, so that the other's check runs beside it.
func (g *generator) fixReviewCheck() *node {
	lanes := &node{kind: "parallel"}
	for range 2 {
		check := g.agentThat(false)
		check.prompt = "read shared0"
		lanes.children = append(lanes.children, &node{kind: "sequence", children: []*node{g.agentThat(true), g.agentThat(false), check}})
	}
	lanes.children[0].children[0].prompt += " slowly"
	return lanes
}

// assignFiles rewrites each prompt to name its files, and returns all of the files.
func (g *generator) assignFiles(root *node) []string {
	files := slices.Clone(inputs)
	for _, n := range root.all() {
		if n.writes {
			files = append(files, n.site)
		}
	}
	for _, n := range root.all() {
		switch {
		case n.kind != "agent":
		case n.writes:
			n.prompt += " " + inputs[g.IntN(len(inputs))]
		case n.prompt == "read shared0":
			n.command = "cat " + strings.Join(files, " ")
		case n.prompt == "read shared1":
			n.prompt += " in0 " + files[len(files)-1]
		default:
			n.prompt += " " + files[g.IntN(len(files))] + " " + inputs[g.IntN(len(inputs))]
		}
	}
	return files
}

// office is the model, and the people who edit files and stop the run.
type office struct {
	*bench
	mu     sync.Mutex
	random *rand.Rand
	// version is the latest that any input was given, and edited has the inputs that were ever given one.
	version int
	edited  map[string]bool

	// These are for the present attempt. stopAt counts down to the request at which stop is called.
	eventful bool
	stopAt   int
	stop     func() scripted.Reply
	asked    int
	// If these are set, the next request with the one prompt fails, and that with the other is where the run stops.
	failOn, stopOn string
	// settled has the requests whose replies the run is known to hold, since it acted on them. latest has each agent's last.
	settled map[string]bool
	latest  map[string]string
}

func (o *office) edit() {
	o.version++
	name := inputs[o.random.IntN(len(inputs))]
	o.edited[name] = true
	o.check(os.Rename(o.write("../draft", fmt.Sprintf("%s=%d;", name, o.version)), filepath.Join(o.project, name)))
}

func (o *office) answer(r *scripted.Request) scripted.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.Context.Err() != nil {
		return hang // its attempt is over
	}
	o.asked++
	var request string
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			o.settled[request] = true
		}
		request += m.Text + "\n"
	}
	if o.settled[request] && !strings.Contains(r.Prompt, "shared") {
		o.Errorf("a turn was paid for twice:\n%s", request)
	}
	o.latest[r.Prompt] = request

	if o.eventful && o.random.IntN(12) == 0 {
		o.edit()
	}
	if o.stopAt--; o.stopAt == 0 && o.stopOn == "" || o.stopOn == r.Prompt {
		o.stopAt, o.stopOn = 0, ""
		return o.stop()
	}
	if o.failOn == r.Prompt {
		o.failOn = ""
		return scripted.Fail(400)
	}
	if o.eventful && o.random.IntN(12) == 0 {
		return scripted.Fail(400)
	}
	reply := replyTo(r)
	if strings.Contains(r.Prompt, "slowly") && r.Turn == 1 {
		reply.Delay = 150 * time.Millisecond
	}
	return reply
}

// replyTo reads each file that the prompt names. A writer then writes, and any agent begins again when it is told of a resume.
func replyTo(r *scripted.Request) scripted.Reply {
	words := slices.DeleteFunc(strings.Fields(r.Prompt), func(word string) bool { return word == "slowly" })
	writes, site, files := words[0] == "write", words[1], words[2:]
	var results []string
	for _, m := range r.Messages {
		if m.Role == "user" || strings.Contains(m.Text, "interrupted") {
			results = nil
		} else if m.Role == "tool" {
			results = append(results, m.Text)
		}
	}
	seen := strings.Join(fileVersion.FindAllString(strings.Join(results[:min(len(results), len(files))], ""), -1), "")
	switch {
	case len(results) < len(files):
		return scripted.Use("read_file", map[string]string{"file_path": files[len(results)]})
	case writes && len(results) == len(files):
		return scripted.Use("write_file", map[string]string{"file_path": site, "content": strings.Replace(seen, files[0], site, 1)})
	}
	return scripted.Say(seen)
}

func TestResumeGivesWhatThePresentFilesCallFor(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkFilesProperty(newBench(t), seed) })
	}
}

func checkFilesProperty(b *bench, seed uint64) {
	const attempts = 5
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 4)), repeats: seed%4 == 2}
	root := g.script(2)
	switch seed % 4 {
	case 0:
		root = g.fixReviewCheck()
	case 1: // a run that changes nothing
		for _, n := range root.all() {
			n.writes, n.prompt = false, strings.Replace(n.prompt, "write", "read", 1)
		}
	}
	for _, name := range g.assignFiles(root) {
		b.write(name, name+"=0;")
	}
	if g.IntN(2) == 0 {
		b.commit()
	}
	script := "await " + root.code()
	if g.IntN(2) == 0 {
		script = "await exec('touch ../touched', { repeatable: true }); " + script
	}
	sites := map[string]relation{}
	root.relate(nil, nil, sites)

	o := &office{bench: b, random: rand.New(rand.NewPCG(seed, 5)), version: 1, edited: map[string]bool{}}
	o.settled, o.latest = map[string]bool{}, map[string]string{}
	for _, name := range inputs {
		b.write(name, name+"=1;")
	}
	if lanes := root.children; seed%4 == 0 {
		// Then only the second lane has made its check, and on the resume the first gets there before it.
		o.failOn, o.stopOn = lanes[1].children[0].prompt, lanes[0].children[1].prompt
	}
	b.model.OnFunc("", o.answer)
	runner, id := b.process(true), ""
	for attempt := 1; attempt <= attempts; attempt++ {
		// The last but one attempt finishes everything, so the last has nothing to do.
		stopped, present := o.plan(attempt > 1, attempt < attempts-1)
		if attempt == 1 {
			id = runner.start(script)
		} else {
			o.resume(runner, id, len(root.writers()) > 0)
		}
		var run outcome
		runner, run = o.await(runner, id, stopped)

		o.mu.Lock()
		o.checkResults(run, sites, present)
		if attempt == attempts && (o.asked > 0 || run.GetRun().GetStatus() != completed) {
			b.Errorf("with nothing changed, %d turns were paid for, and the run is %v", o.asked, run.GetRun())
		}
		o.mu.Unlock()
		if b.Failed() {
			b.Fatalf("in attempt %d of:\n%s\n%v", attempt, script, run.GetCalls())
		}
	}
}

// plan sets up an attempt. It gives a channel that says how to stop it, and the versions that the inputs have at its start.
func (o *office) plan(mayEdit, eventful bool) (stopped chan string, present map[string]int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if mayEdit && eventful && o.random.IntN(2) == 0 {
		o.edit()
	}
	stopped, present = make(chan string, 1), map[string]int{}
	for _, name := range inputs {
		maps.Copy(present, versionsIn(o.read(name)))
	}
	o.eventful, o.asked, o.stopAt = eventful, 0, 0
	if !eventful {
		o.stopOn = ""
	}
	if o.stopOn != "" || eventful && o.random.IntN(4) > 0 {
		ways := []string{"pause", "interrupt", "cancel", "outage", "restart", "kill", "kill", "kill"}
		how := ways[o.random.IntN(len(ways))]
		o.stopAt = 1 + o.random.IntN(12)
		o.stop = func() scripted.Reply {
			if how == "outage" {
				return scripted.Fail(401)
			}
			if stopped <- how; how == "pause" {
				return scripted.Reply{Status: 400, Delay: 20 * time.Millisecond}
			}
			return hang
		}
	}
	return stopped, present
}

// resume answers the question about changed files, which only a run that has changed some itself may ask.
func (o *office) resume(runner *bench, id string, writes bool) {
	run := outcome{b: runner, GetRunViewResponse: &runnerv1.GetRunViewResponse{Run: &runnerv1.Run{Id: id}}}
	err := run.tryResume()
	if changes, asks := rpc.Detail[*runnerv1.OutsideChanges](err); asks {
		if !writes || slices.ContainsFunc(changes.GetFiles(), func(name string) bool { return !o.edited[name] }) {
			o.Errorf("it asks about %q", changes.GetFiles())
		}
		err = run.tryResume(recheck)
	}
	o.check(err)
}

// await stops the attempt if the model gives the cue. It gives the runner that is alive afterwards, and the run.
func (o *office) await(runner *bench, id string, stopped <-chan string) (*bench, outcome) {
	ended := make(chan struct{})
	watching, stopWatching := context.WithCancel(o.Context())
	defer stopWatching()
	go func(runner *bench) {
		defer close(ended)
		_, _ = runner.watch(watching, id, 0, nil) // a runner that is killed ends it with an error
	}(runner)

	how := ""
	select {
	case how = <-stopped:
	case <-ended:
	}
	switch how {
	case "pause":
		_, _ = runner.PauseRun(o.Context(), &runnerv1.PauseRunRequest{Id: id}) // it may have ended by now
	case "interrupt", "cancel":
		must(runner.CancelRun(o.Context(), &runnerv1.CancelRunRequest{Id: id, Interrupt: how == "interrupt"}))
	case "kill":
		runner = runner.kill(true)
	case "restart":
		runner.service.Close()
		runner = o.process(true)
	}
	return runner, runner.wait(id)
}

// checkResults wants each result to be no older than the inputs at the attempt's start, nor than what the writers before it left.
func (o *office) checkResults(run outcome, sites map[string]relation, present map[string]int) {
	for _, line := range run.GetLogs() {
		var got struct {
			Site   string
			Answer *string
		}
		if json.Unmarshal([]byte(line.GetText()), &got) != nil || got.Answer == nil {
			continue
		}
		site, oldest := sites[got.Site], maps.Clone(present)
		if request, asked := o.latest[site.prompt]; asked && !strings.Contains(site.prompt, "shared") {
			o.settled[request] = true
		}
		for _, writer := range site.before {
			maps.Copy(oldest, versionsIn(o.read(strings.Fields(writer)[1])))
		}
		seen := versionsIn(*got.Answer)
		if len(seen) == 0 {
			o.Errorf("%s got %q", got.Site, *got.Answer)
		}
		for name, version := range seen {
			if version < oldest[name] {
				o.Errorf("%s got version %d of %s, which had reached %d", got.Site, version, name, oldest[name])
			}
			if written := versionsIn(o.read(got.Site))[got.Site]; strings.HasPrefix(site.prompt, "write") && written != version {
				o.Errorf("%s says that it wrote version %d, but its file has %d", got.Site, version, written)
			}
		}
	}
}
