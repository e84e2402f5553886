package executor

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/secret"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// shortestKey keeps a placeholder, such as "ollama", from being taken out of an answer.
const shortestKey = 12

func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// sharedVariables are those of any command, less any by which one of the programs is signed in.
func sharedVariables(snapshot *configv1.Snapshot) []string {
	signIn := programs.SignInVariables()
	isSignIn := func(entry string) bool { return slices.Contains(signIn, variableName(entry)) }
	return slices.DeleteFunc(slices.Clone(snapshot.GetCommandEnv()), isSignIn)
}

// ownVariables are an executor's `env` and, for a known program, the keys that it would inherit from the user's shell.
// No key from a settings file reaches it unless `env` names it.
func ownVariables(executor *configv1.Executor) (environ []string) {
	signIn := programs.Of(executor).SignIn
	for _, entry := range os.Environ() {
		if slices.Contains(signIn, variableName(entry)) {
			environ = append(environ, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(executor.GetEnv())) {
		environ = append(environ, name+"="+executor.GetEnv()[name])
	}
	return environ
}

// redactor is narrower than secret.Redact, since it also works on answers, in which a password such as "postgres" is a word.
func redactor(environ []string) *strings.Replacer {
	var pairs []string
	for _, key := range secret.InEnvironment(environ) {
		if len(key) >= shortestKey {
			pairs = append(pairs, key, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// redactAction is for an action that is about to be stored or shown. Hooks have seen it by then, since one may be looking for keys.
func (s *spec) redactAction(action *agentv1.Action) {
	if action != nil {
		action.Command, action.Url = s.credentials.Replace(action.GetCommand()), s.credentials.Replace(action.GetUrl())
	}
}
