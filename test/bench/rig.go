package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/test/internal/site"
)

const workflow = `let answered = 0
const stages = Array.from({ length: args.steps }, (_, step) => async (_, lane) => {
  const task = ['bench', 'task', lane, step].join('-')
  if (await agent(task) === task) answered++
  return true
})
await pipeline(Array.from({ length: args.lanes }, (_, lane) => lane), ...stages)
return ['answered', answered, 'tasks'].join(' ')
`

// sourceLine fills the files that agents read.
const sourceLine = "func add(a, b int) int { return a + b }"

const (
	concurrencyVariable = "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY="
	// usualConcurrency is the most that Qwen Code allows.
	usualConcurrency = 64
)

// job is lanes side by side, each a chain of agents.
type job struct {
	lanes, steps int
	concurrency  int
	latency      time.Duration
	// reads is how many files each agent reads, one a turn. The rig turns it into calls.
	reads int
	calls []toolCall
}

func (j job) args() object {
	return object{"lanes": j.lanes, "steps": j.steps, "concurrency": cmp.Or(j.concurrency, usualConcurrency)}
}

// rig is a fresh home, project and model.
type rig struct {
	root, project string
	env           []string
	model         *model
}

// withRig gives use a rig, and removes it afterwards.
func withRig(use func(*rig) ([]float64, error)) ([]float64, error) {
	root, err := os.MkdirTemp("", "skein-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	r := &rig{root: root, project: filepath.Join(root, "project"), model: &model{}}
	server := httptest.NewServer(r.model)
	defer server.Close()
	r.env = append(site.Environ(root), "OPENAI_BASE_URL="+server.URL+"/v1", "OPENAI_API_KEY=bench", "OPENAI_MODEL=bench",
		"QWEN_CODE_MAX_WORKFLOW_AGENTS=10000", "QWEN_CODE_WORKFLOW_AGENT_MAX_TURNS=500", fmt.Sprint(concurrencyVariable, usualConcurrency))

	source := strings.Repeat(sourceLine+"\n", 60)
	for name, text := range map[string]string{
		"home/.qwen/workflows/bench.js": workflow,
		"home/.qwen/settings.json": `{"tools":{"workflowsEnabled":true,"approvalMode":"yolo"},"general":{"enableAutoUpdate":false},
			"privacy":{"usageStatisticsEnabled":false},"memory":{"enableManagedAutoMemory":false}}`,
		"project/0.go": source,
		"project/1.go": source,
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	return use(r)
}

func (r *rig) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = r.project, slices.Clone(r.env)
	return command
}

func (r *rig) skein(args ...string) (*exec.Cmd, error) {
	binary, err := site.Binary()
	return r.command(binary, args...), err
}

// A system does a job, and gives what it printed or answered.
type system func(*rig, job) (cost, error)

// process is the system that runs a command for each job.
func process(prepare func(*rig, job) (*exec.Cmd, error)) system {
	return func(r *rig, j job) (cost, error) {
		command, err := prepare(r, j)
		if err != nil {
			return cost{}, err
		}
		command.Env = append(command.Env, fmt.Sprint(concurrencyVariable, j.args()["concurrency"]))
		return measure(command)
	}
}

func commandLine(args ...string) system {
	return process(func(r *rig, _ job) (*exec.Cmd, error) { return r.skein(args...) })
}

func skein(r *rig, j job) (cost, error) {
	return commandLine("run", "bench", "--json", "--args", encode(j.args()))(r, j)
}

// do measures a job, and checks that all of it was done.
func (r *rig) do(work system, j job) (cost, modelLog, error) {
	for i := range j.reads {
		path := filepath.Join(r.project, fmt.Sprint(i%2, ".go"))
		j.calls = append(j.calls, toolCall{"read_file", object{"file_path": path, "offset": 0, "limit": 60 + i}})
	}
	r.model.begin(j)
	spent, err := work(r, j)
	seen := r.model.begin(job{})
	switch want := fmt.Sprintf("answered %d tasks", j.lanes*j.steps); {
	case err != nil:
	case !strings.Contains(spent.stdout, want):
		err = fmt.Errorf("the answer lacks %q: %.500s", want, spent.stdout)
	case j.reads > 0 && !bytes.Contains(seen.lastBody, []byte(sourceLine)):
		err = errors.New("no tool result held the file's text")
	}
	return spent, seen, err
}
