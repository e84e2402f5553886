package main

import (
	"bytes"
	"cmp"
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

// job is lanes side by side, each a chain of agents.
type job struct {
	lanes, steps int
	// concurrency is 64 unless set, which is the most that Qwen Code allows.
	concurrency int
	latency     time.Duration
	// reads is how many files each agent reads, one a turn. The rig turns it into calls.
	reads int
	calls []toolCall
	// proof is text that a tool's result must hold.
	proof string
}

func (j job) args() object {
	return object{"lanes": j.lanes, "steps": j.steps, "concurrency": cmp.Or(j.concurrency, 64)}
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
		"QWEN_CODE_MAX_WORKFLOW_AGENTS=10000", "QWEN_CODE_WORKFLOW_AGENT_MAX_TURNS=500")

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

// A system gives the command that does a job.
type system func(*rig, job) (*exec.Cmd, error)

func skein(r *rig, j job) (*exec.Cmd, error) {
	return r.skein("run", "bench", "--json", "--args", encode(j.args()))
}

// do measures a job, and checks that all of it was done.
func (r *rig) do(start system, j job) (cost, modelLog, error) {
	for i := range j.reads {
		path := filepath.Join(r.project, fmt.Sprint(i%2, ".go"))
		j.calls, j.proof = append(j.calls, toolCall{"read_file", object{"file_path": path, "offset": 0, "limit": 60 + i}}), "func add"
	}
	command, err := start(r, j)
	if err != nil {
		return cost{}, modelLog{}, err
	}
	command.Env = append(command.Env, fmt.Sprint("QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=", j.args()["concurrency"]))
	r.model.begin(j)
	spent, err := measure(command)
	seen := r.model.begin(job{})
	switch want := fmt.Sprintf("answered %d tasks", j.lanes*j.steps); {
	case err != nil:
	case !strings.Contains(spent.stdout, want):
		err = fmt.Errorf("%s did not print %q: %.500s", command.Path, want, spent.stdout)
	case !bytes.Contains(seen.lastBody, []byte(j.proof)):
		err = fmt.Errorf("no tool result held %q", j.proof)
	}
	return spent, seen, err
}
