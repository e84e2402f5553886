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

const workflow = `export const meta = { name: 'bench', description: 'Lanes of agents that repeat their prompts' }
let answered = 0
const findings = []
const stages = Array.from({ length: args.steps }, (_, step) => async (_, lane) => {
  const task = ['bench', 'task', lane, step].join('-')
  if ((await agent(task, args.options ?? {})).startsWith(task)) answered++
  for (let line = 1; line <= args.findings; line++) findings.push({
    file: 'src/' + task + '/0.go', line, severity: ['high', 'medium', 'low'][line % 3], title: 'An error is <dropped> in ' + task,
    detail: 'See #12 & https://example.com/a_b: *each* caller of "add" passes user input. '.repeat(4), fix: 'Return it',
  })
  return true
})
await pipeline(Array.from({ length: args.lanes }, (_, lane) => lane), ...stages)
const summary = ['answered', answered, 'tasks'].join(' ')
return args.findings ? { summary, findings } : summary
`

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
	// They are two small files in turn, or with fileBytes up to 20 of that size.
	reads, fileBytes int
	// ownFiles gives each lane, of one agent, other files than the rest.
	ownFiles bool
	calls    []toolCall
	// options are for agent(), and findings is how many the result has for each agent.
	options  object
	findings int
}

func (j job) args() object {
	concurrency := cmp.Or(j.concurrency, usualConcurrency)
	return object{"lanes": j.lanes, "steps": j.steps, "concurrency": concurrency, "options": j.options, "findings": j.findings}
}

// answer is in the result of a job that was done in full.
func (j job) answer() string { return fmt.Sprintf("answered %d tasks", j.lanes*j.steps) }

// rig is a fresh home, project and model.
type rig struct {
	root, project string
	env           []string
	model         *model
	modelURL      string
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
	r.modelURL = server.URL
	r.env = append(site.Environ(root), "OPENAI_BASE_URL="+server.URL+"/v1", "OPENAI_API_KEY=bench", "OPENAI_MODEL=bench",
		"QWEN_CODE_MAX_WORKFLOW_AGENTS=10000", "QWEN_CODE_WORKFLOW_AGENT_MAX_TURNS=500", fmt.Sprint(concurrencyVariable, usualConcurrency))
	if err := cmp.Or(os.Mkdir(r.project, 0o755), r.save("bench", workflow), r.configure(object{})); err != nil {
		return nil, err
	}
	return use(r)
}

// write creates a file and its folders. The name starts at the project.
func (r *rig) write(name, text string) error {
	path := filepath.Join(r.project, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func (r *rig) save(name, script string) error {
	return r.write("../home/.qwen/workflows/"+name+".js", script)
}

// configure writes the user's settings: these, and what keeps Qwen Code from asking or doing work of its own.
func (r *rig) configure(settings object) error {
	settings["tools"] = object{"workflowsEnabled": true, "approvalMode": "yolo"}
	settings["general"] = object{"enableAutoUpdate": false}
	settings["privacy"] = object{"usageStatisticsEnabled": false}
	settings["memory"] = object{"enableManagedAutoMemory": false}
	return r.write("../home/.qwen/settings.json", encode(settings))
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
	reads, err := r.layOutReads(j)
	if err != nil {
		return cost{}, modelLog{}, err
	}
	j.calls = slices.Concat(reads, j.calls)
	r.model.begin(j)
	spent, err := work(r, j)
	seen := r.model.begin(job{})
	switch {
	case err != nil:
	case !strings.Contains(spent.stdout, j.answer()):
		err = fmt.Errorf("the answer lacks %q: %.500s", j.answer(), spent.stdout)
	case bytes.Count(seen.lastBody, []byte(lastLine)) < min(j.reads, 2):
		err = errors.New("the tools' results lack the files' text")
	}
	return spent, seen, err
}

// layOutReads writes the files that a job's agents read, and gives the calls that read them.
func (r *rig) layOutReads(j job) (calls []toolCall, _ error) {
	files, size := 20, j.fileBytes
	if size == 0 {
		files, size = 2, 2400
	}
	folder, owners := "", 1
	if j.ownFiles {
		folder, owners = taskPlaceholder, j.lanes
	}
	for lane := range owners {
		own := strings.ReplaceAll(folder, taskPlaceholder, fmt.Sprintf("bench-task-%d-0", lane))
		for i := range min(files, j.reads) {
			if err := r.writeSource(filepath.Join(own, fmt.Sprint(i, ".go")), lane*files+i, size); err != nil {
				return nil, err
			}
		}
	}
	for i := range j.reads {
		// The limits differ, or the same call would count as a loop.
		arguments := object{"file_path": filepath.Join(r.project, folder, fmt.Sprint(i%files, ".go")), "offset": 0, "limit": 1500 + i}
		calls = append(calls, toolCall{"read_file", encode(arguments)})
	}
	return calls, nil
}

// run measures a command of Skein's.
func (r *rig) run(args ...string) (cost, error) { return commandLine(args...)(r, job{}) }
