package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

func taskFile(lane, file int) string { return fmt.Sprintf("src/bench-task-%d-0/%d.go", lane, file) }

// giveEachTaskFiles writes a folder of files for each lane, and commits them.
func (r *rig) giveEachTaskFiles(lanes, files int) error {
	for n := range lanes * files {
		if err := r.writeSource(taskFile(n/files, n%files), n, 6000); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"init", "--quiet"}, {"add", "."}, {"commit", "--quiet", "--message", "Add the source"}} {
		if _, err := r.gitLines(args...); err != nil {
			return err
		}
	}
	return nil
}

// start carries out a job, and gives the run's id. The model goes on playing the job afterwards.
func (r *rig) start(j job) (string, error) {
	ran, _, err := r.do(skein, j)
	r.model.begin(j)
	return runIDPattern.FindString(ran.stdout), err
}

func changes(r *rig, v *server, agents int) ([]operation, error) {
	edit := toolCall{"run_shell_command", encode(object{"command": "for f in src/{task}/*.go; do echo '// edited' >> $f; done"})}
	j := job{lanes: agents, steps: 1, calls: []toolCall{edit}, options: object{"isolation": "worktree"}}
	if err := r.giveEachTaskFiles(agents, 4); err != nil {
		return nil, err
	}
	id, err := r.start(j)
	settle := func(verb, want string) operation {
		return operation{name: "`" + verb + "`", prepare: func() (request, error) {
			_, resetErr := r.gitLines("reset", "--quiet", "--hard")
			id, err := r.start(j)
			rest := v.ask(http.MethodPost, "/v1/runs/"+id+"/changes/"+verb, "{}")
			return request{[]string{verb, id, "--json"}, rest, want}, cmp.Or(resetErr, err)
		}}
	}
	last := taskFile(agents-1, 3)
	return []operation{
		fixed("`diff`", request{[]string{"diff", id}, v.ask(http.MethodGet, "/v1/runs/"+id+"/changes?patches=true", ""), last}),
		settle("apply", last),
		settle("discard", ""),
	}, err
}

// review carries out a run in which each agent reads files of its own, and reports findings.
func (r *rig) review(agents int) (id string, j job, _ error) {
	const files = 3
	j = job{lanes: agents, steps: 1, findings: 5}
	for file := range files {
		j.calls = append(j.calls, toolCall{"read_file", encode(object{"file_path": fmt.Sprintf("src/{task}/%d.go", file)})})
	}
	if err := r.giveEachTaskFiles(agents, files); err != nil {
		return "", j, err
	}
	id, err := r.start(j)
	return id, j, err
}

func reports(r *rig, v *server, agents int) ([]operation, error) {
	id, _, err := r.review(agents)
	findings := v.ask(http.MethodGet, "/v1/runs/"+id+"/findings", "")
	operations := []operation{fixed("Findings as JSON", request{[]string{"report", id, "--json"}, findings, taskFile(agents-1, 0)})}
	for _, format := range []string{"markdown", "sarif", "html"} {
		rest := v.ask(http.MethodGet, "/v1/runs/"+id+"/report?format="+format, "")
		operations = append(operations, fixed("`report`, "+format, request{[]string{"report", id, "--format", format}, rest, "dropped"}))
	}
	return operations, err
}

func moving(r *rig, v *server, agents int) ([]operation, error) {
	id, _, err := r.review(agents)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(r.root, "run.skein")
	_, err = r.run("export", id, "--output", path)
	file, readErr := os.ReadFile(path)
	download := v.ask(http.MethodGet, "/v1/runs/"+id+"/export", "")
	// Importing a run that the store has changes nothing.
	restore := func() error {
		_, err := r.run("import", path)
		return err
	}
	return []operation{
		fixed("`export`", request{[]string{"export", id, "--output", "-"}, download, "skein export"}),
		fixed("`backup`", request{command: []string{"backup", filepath.Join(r.root, "backup.tar.gz")}}),
		{name: "`import`", prepare: func() (request, error) {
			_, err := r.run("rm", id)
			return request{[]string{"import", path, "--json"}, v.ask(http.MethodPost, "/v1/runs/import", string(file)), id}, err
		}},
		{name: "`rm`", prepare: func() (request, error) {
			return request{command: []string{"rm", id}, rest: v.ask(http.MethodDelete, "/v1/runs/"+id, "")}, restore()
		}},
	}, cmp.Or(err, readErr)
}

func reusing(r *rig, v *server, agents int) ([]operation, error) {
	id, j, err := r.review(agents)
	edits := 0
	recheck := func() (request, error) {
		edits++
		return request{
			command: []string{"resume", id, "--recheck", "--json", "--quiet"},
			rest:    func() (string, error) { return v.finish("/v1/runs/"+id+"/resume", object{"recheck": true}) },
			want:    j.answer(),
		}, r.write(taskFile(0, 2), fmt.Sprintln("// edit", edits))
	}
	// paying fails an operation that asks the model more often than it may.
	paying := func(most int, op operation) operation {
		prepare, first := op.prepare, true
		op.prepare = func() (request, error) {
			if seen := r.model.begin(j); !first && seen.requests > most {
				return request{}, fmt.Errorf("the model got %d requests", seen.requests)
			}
			first = false
			return prepare()
		}
		return op
	}
	return []operation{
		fixed("Asking the model", v.running(j, object{})),
		paying(0, fixed("`--reuse`", v.running(j, object{"policy": object{"reuse": true}}, "--reuse"))),
		paying(0, fixed("`--replay`", v.running(j, object{"replay": id}, "--replay", id))),
		paying(1, operation{name: "`resume --recheck` after one edit", prepare: recheck}),
	}, err
}

func executors(r *rig, v *server, calls int) ([]operation, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	j := job{lanes: calls, steps: 1, options: object{"executor": "echo"}}
	op := fixed("Each call", v.running(j, object{}))
	op.each = calls
	program := object{"command": self, "args": []string{executorArgument}}
	return []operation{op}, r.configure(object{"skein": object{"executors": object{"echo": program}}})
}

// readers has the model play agents that each read one file.
func (r *rig) readers(agents int) (job, error) {
	j := job{lanes: agents, steps: 1, reads: 1}
	var err error
	j.calls, err = r.layOutReads(j)
	r.model.begin(j)
	return j, err
}

func hooks(r *rig, v *server, agents int) ([]operation, error) {
	j, err := r.readers(agents)
	with := func(name string, hooks object) operation {
		return operation{name: name, each: agents, prepare: func() (request, error) {
			return v.running(j, object{}), r.configure(object{"hooks": hooks})
		}}
	}
	guard := []object{{"hooks": []object{{"type": "command", "command": "grep -q read_file || exit 2"}}}}
	return []operation{
		with("Each agent, with no hook", object{}),
		with("With a `PreToolUse` hook that runs `grep`", object{"PreToolUse": guard}),
	}, err
}

func instructions(r *rig, v *server, files int) ([]operation, error) {
	for n := range files {
		rule := fmt.Sprintf("Rule %d: wrap an error with the action that failed, and name the parts of a long condition.\n", n)
		if n%2 == 1 {
			rule = fmt.Sprintf("---\npaths: ['service%d/**/*.{go,proto}', '%d.go']\n---\n%s", n, n/2, rule)
		}
		if err := r.write(fmt.Sprintf(".claude/rules/area%d/%d.md", n%10, n), rule); err != nil {
			return nil, err
		}
	}
	j, err := r.readers(100)
	return []operation{fixed("100 agents that read a file", v.running(j, object{}))}, err
}
