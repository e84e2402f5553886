package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/executor/programs"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// DefaultExecutor gives the caller's choice or else the setting. It is empty for the model.
func (s *Settings) DefaultExecutor(chosen string) string {
	name := strings.ToLower(strings.TrimSpace(cmp.Or(chosen, get[string](s, "skein.executor"))))
	if name == programs.None {
		return ""
	}
	return name
}

// AddExecutors lists the known programs and those of the settings. The caller's model, if any, is the default executor's.
func (s *Settings) AddExecutors(snapshot *configv1.Snapshot, defaultExecutor, model string) {
	var executors []*configv1.Executor
	for _, name := range programs.Names() {
		executors = append(executors, &configv1.Executor{Name: name})
	}
	const key = "skein.executors"
	s.eachMember(key, func(name string, data any) error {
		source := s.values[key].origins[name]
		executor, err := s.Executor(strings.ToLower(name), data, cmp.Or(s.layerOf(source).project, s.Workspace))
		if err != nil {
			return err
		}
		executors = slices.DeleteFunc(executors, func(known *configv1.Executor) bool { return known.Name == executor.Name })
		executors = append(executors, executor)
		s.Note("executor", name, source)
		return nil
	})
	for _, executor := range executors {
		if written := get[map[string]any](s, "skein.prices")[executor.Name]; written != nil {
			executor.Price, _ = readPrice(written) // without one, a cap on cost says so
		}
		if executor.Name == defaultExecutor {
			executor.Model = strings.TrimSpace(model)
		}
	}
	snapshot.Executors, snapshot.DefaultExecutor = executors, defaultExecutor
	if models := snapshot.Models; models.MissingEndpoint != "" {
		if advice := programs.Advice(snapshot); advice != "" {
			models.MissingEndpoint += "\n\n" + advice
		}
	}
}

// Executor reads a command, its args and its env. A command with a relative path starts from dir.
func (s *Settings) Executor(name string, data any, dir string) (*configv1.Executor, error) {
	fields, ok := data.(map[string]any)
	if !ok {
		return nil, errors.New("it must be an object with command, args and env")
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains([]string{"command", "args", "env"}, field) {
			return nil, fmt.Errorf("%.40q is not one of command, args and env", field)
		}
	}
	var written server
	if err := jsonc.Convert(data, &written); err != nil {
		return nil, err
	}
	executor := &configv1.Executor{Name: name, Command: strings.TrimSpace(written.Command), Env: map[string]string{}}
	switch {
	case name == programs.None:
		return nil, errors.New("that name stands for Skein's own agents")
	case executor.Command == "" && !slices.Contains(programs.Names(), name):
		return nil, errors.New("it needs a command")
	case strings.Contains(executor.Command, "/"):
		executor.Command = s.Abs(executor.Command, dir)
	}
	for _, arg := range written.Args {
		executor.Args = append(executor.Args, string(arg))
	}
	for variable, value := range written.Env {
		executor.Env[variable] = string(value)
	}
	return executor, nil
}
