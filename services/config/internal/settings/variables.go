package settings

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/dotenv"
)

type variable struct {
	value string
	scope configv1.Scope
	// source is a file, or empty for the process's own variable.
	source string
}

type variables map[string]variable

func (v variables) get(name string) string { return v[name].value }

// fill sets a variable that is still unset or empty.
func (v variables) fill(name string, to variable) {
	if v.get(name) == "" {
		v[name] = to
	}
}

func fromEnviron(environ []string) variables {
	process := make(variables, len(environ))
	for _, entry := range environ {
		if name, value, ok := strings.Cut(plaintext.Valid(entry), "="); ok {
			process[name] = variable{value: value, scope: ScopeEnvironment}
		}
	}
	return process
}

const reserved = "this file may not set that variable"

// loaderVariables make a program load foreign code. No file may set them.
var loaderVariables = []string{
	"NODE_OPTIONS", "NODE_PATH", "LD_*", "DYLD_*", "BASH_ENV", "BASH_FUNC_*", "ENV", "ZDOTDIR", "SHELLOPTS", "BASHOPTS", "PS4",
	"PYTHONSTARTUP", "PERL5OPT", "RUBYOPT", "JAVA_TOOL_OPTIONS", "GCONV_PATH",
}

// ownersVariables may come from the process and the home .env files, and from nowhere else.
var ownersVariables = []string{
	"QWEN_CODE_ENABLE_WORKFLOWS", "QWEN_CODE_DISABLE_WORKFLOWS", "QWEN_CODE_WORKFLOW_NAME_ONLY",
	"HOME", "XDG_*", "QWEN_HOME", "CLAUDE_CONFIG_DIR", "QWEN_RUNTIME_DIR",
	"QWEN_CODE_SYSTEM_*", "QWEN_CODE_TRUSTED_FOLDERS_PATH", "QWEN_SERVER_TOKEN", "SKEIN_*",
	"NODE_TLS_REJECT_UNAUTHORIZED", "NODE_EXTRA_CA_CERTS", "QWEN_TLS_*", "SSL_CERT_*", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_*",
	"QWEN_SANDBOX*", "SANDBOX*", "SEATBELT_PROFILE", "TMPDIR", "TMP", "TEMP", "EDITOR", "VISUAL", "PAGER", "RIPGREP_CONFIG_PATH",
	"SSH_ASKPASS",
	"GIT_SSH*", "GIT_ASKPASS", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_EXTERNAL_DIFF", "GIT_PROXY_COMMAND", "GIT_EXEC_PATH",
	"GIT_TEMPLATE_DIR", "GIT_CONFIG*", "GIT_DIR", "GIT_WORK_TREE",
}

func matchesAny(patterns []string, name string) bool {
	name = strings.ToUpper(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, prefix)
	})
}

// fileMayNotSet holds for a project's .env and for the env setting.
func fileMayNotSet(name string) bool {
	return matchesAny(loaderVariables, name) || matchesAny(ownersVariables, name)
}

// errNoFile also stands for a folder named .env, which is a Python environment.
var errNoFile = errors.New("no .env file")

func readDotenv(path string) (map[string]string, []drop, error) {
	text, err := files.Text(path)
	if files.Missing(err) || errors.Is(err, files.ErrNotRegular) {
		return nil, nil, errNoFile
	} else if err != nil {
		return nil, nil, err
	}
	read, badLines := dotenv.Parse(text)
	var dropped []drop
	for _, line := range badLines {
		dropped = append(dropped, drop{key: fmt.Sprintf("line %d", line), source: path, reason: "expected NAME=value"})
	}
	return read, dropped, nil
}

// readHomeFiles also settles QwenHome, which one of them may move.
func (s *Site) readHomeFiles() error {
	standard := filepath.Join(s.Home, ".qwen")
	s.homeFiles = variables{}
	for _, dir := range []string{standard, s.Home} {
		if err := s.readHomeFile(dir, s.homeFiles); err != nil {
			return err
		}
	}
	s.QwenHome = standard
	if moved := s.own("QWEN_HOME"); moved != "" {
		s.QwenHome = s.Abs(moved, s.Home)
	}
	if s.QwenHome == standard {
		return nil
	}
	first := variables{}
	if err := s.readHomeFile(s.QwenHome, first); err != nil {
		return err
	}
	for name, v := range s.homeFiles {
		first.fill(name, v)
	}
	s.homeFiles = first
	return nil
}

// readHomeFile fails on a file that it cannot read, which might hold the lock.
func (s *Site) readHomeFile(dir string, into variables) error {
	path := filepath.Join(dir, ".env")
	read, dropped, err := readDotenv(path)
	if errors.Is(err, errNoFile) {
		return nil
	} else if err != nil {
		return err
	}
	s.homeDropped = append(s.homeDropped, dropped...)
	for _, name := range slices.Sorted(maps.Keys(read)) {
		if matchesAny(loaderVariables, name) {
			s.homeDropped = append(s.homeDropped, drop{key: name, source: path, reason: reserved})
		} else {
			into.fill(name, variable{read[name], ScopeUser, path})
		}
	}
	return nil
}

// readVariables fills in, strongest first: the process, the project's .env, the home files and the env setting.
func (s loader) readVariables() {
	s.env = maps.Clone(s.process)
	s.readProjectFile()
	for name, v := range s.homeFiles {
		s.env.fill(name, v)
	}
	displaced := s.displacedEndpoints()
	s.eachMember("env", func(name string, data any) error {
		switch data.(type) {
		case map[string]any, []any:
			return errors.New("it must be a string")
		}
		value, source := fmt.Sprint(data), s.values["env"].origins[name]
		if fileMayNotSet(name) || name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return errors.New(reserved)
		}
		l := s.layerOf(source)
		if l.isClaude() && matchesAny(displaced, name) && s.env.get(name) != value {
			return errors.New("your own variables name another endpoint or key, and the two are not mixed")
		}
		// Claude Code's env beats the process's variables. Those that choose Skein's endpoint and caps keep Skein's order.
		if l.isClaude() && !matchesAny([]string{"ANTHROPIC_*", "OPENAI_*", "QWEN_*"}, name) {
			delete(s.env, name)
		}
		s.env.fill(name, variable{value, l.scope, source})
		return nil
	})
}

// displacedEndpoints gives patterns for the variables of each endpoint in Claude Code's env that stronger variables contradict.
// Filling in only what those leave unset would send the key of one provider to the host of another.
func (s loader) displacedEndpoints() (patterns []string) {
	members := get[map[string]any](s.Settings, "env")
	inFile := func(name string) string {
		if value, _ := members[name].(string); value != "" && s.layerOf(s.values["env"].origins[name]).isClaude() {
			return value
		}
		return ""
	}
	differs := func(name string) bool { return s.env.get(name) != "" && s.env.get(name) != inFile(name) }
	for _, prefix := range []string{"ANTHROPIC_", "OPENAI_"} {
		url, key, token := prefix+"BASE_URL", prefix+"API_KEY", prefix+"AUTH_TOKEN"
		hasKey := inFile(key)+inFile(token) != ""
		if hasKey && (differs(key) || differs(token) || inFile(url) != "" && differs(url)) {
			patterns = append(patterns, prefix+"*")
		}
	}
	return patterns
}

// readProjectFile walks up to the first trusted .env, and notes the nearest one if that is not trusted.
func (s loader) readProjectFile() {
	noted := false
	for dir := s.Workspace; dir != s.Home && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range []string{".qwen/.env", ".env"} {
			path := filepath.Join(dir, name)
			read, dropped, err := readDotenv(path)
			if errors.Is(err, errNoFile) || filepath.Dir(path) == s.QwenHome {
				continue
			}
			trusted, _ := s.records.Decide(dir, s.Home)
			if !trusted && noted {
				continue
			}
			if err != nil {
				s.Ignore("everything", path, files.Cause(err))
			}
			if name == ".env" {
				s.exclude(read, path)
			}
			s.applyProjectFile(path, read, trusted)
			if noted = true; trusted {
				s.dropped = append(s.dropped, dropped...)
				return
			}
		}
	}
}

func (s loader) exclude(read map[string]string, path string) {
	excluded := s.List("advanced.excludedEnvVars")
	if s.values["advanced.excludedEnvVars"] == nil {
		excluded = []string{"DEBUG", "DEBUG_MODE"}
	}
	for _, name := range excluded {
		if _, set := read[name]; set {
			delete(read, name)
			s.drop(drop{key: name, source: path, reason: "advanced.excludedEnvVars lists it", quiet: true})
		}
	}
}

func (s loader) applyProjectFile(path string, read map[string]string, trusted bool) {
	for _, name := range slices.Sorted(maps.Keys(read)) {
		switch {
		case fileMayNotSet(name):
			s.Ignore(name, path, reserved)
		case trusted:
			s.env.fill(name, variable{read[name], ScopeWorkspace, path})
		case fspath.Inside(s.Workspace, path):
			s.drop(drop{key: name, written: read[name], source: path, reason: untrusted, awaitsTrust: true, variable: true})
		default:
			s.Ignore(name, path, "its folder is not trusted (run `skein trust` there)")
		}
	}
}

// serverSecrets never leave Skein's process.
var serverSecrets = []string{"QWEN_SERVER_TOKEN", "SKEIN_DATABASE_URL", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"}

// Environ is the process's own environment, for a program that the user asked Skein to start.
func (s *Site) Environ() []string {
	environ := make([]string, 0, len(s.process))
	for name, v := range s.process {
		environ = append(environ, name+"="+v.value)
	}
	return environ
}
