package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config"
)

// Files of a machine, relative to its root.
const (
	defaultsFile  = "etc/system-defaults.json"
	userFile      = "home/.qwen/settings.json"
	workspaceFile = "project/.qwen/settings.json"
	systemFile    = "etc/settings.json"
)

type tree map[string]string

// machine is a home, a project and the service, reached over gRPC.
type machine struct {
	configv1.ConfigServiceClient
	t               testing.TB
	root, workspace string
}

func newMachine(t testing.TB, files tree, environ ...string) *machine {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := &machine{t: t, root: root, workspace: root + "/project"}
	m.write(tree{"project/README": "", "home/.keep": ""})
	m.write(files)

	listener, conn, err := rpc.Pipe()
	m.check(err)
	server := rpc.NewServer(zap.NewNop())
	for i := range environ {
		environ[i] = strings.ReplaceAll(environ[i], "ROOT", root)
	}
	base := []string{
		"HOME=" + m.path("home"), "QWEN_CODE_SYSTEM_SETTINGS_PATH=" + m.path(systemFile),
		"SKEIN_CLAUDE_MANAGED_DIR=" + m.path("etc/claude"), "PATH=" + os.Getenv("PATH"),
	}
	config.New(config.Options{Home: m.path("state"), Environ: append(base, environ...)}).Register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = conn.Close(); server.Stop() })
	m.ConfigServiceClient = configv1.NewConfigServiceClient(conn)
	return m
}

func (m *machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

// write creates files. A text of "-> target" makes a symbolic link to a path under the root.
func (m *machine) write(files tree) {
	m.t.Helper()
	for name, text := range files {
		m.check(os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			m.check(os.Symlink(m.path(target), m.path(name)))
		} else {
			m.check(os.WriteFile(m.path(name), []byte(text), 0o644))
		}
	}
}

func (m *machine) read(name string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.path(name))
	m.check(err)
	return string(data)
}

func (m *machine) trust(trusted bool) *machine {
	m.t.Helper()
	_, err := m.SetTrust(m.t.Context(), &configv1.SetTrustRequest{Workspace: m.workspace, Trusted: trusted})
	m.check(err)
	return m
}

func (m *machine) trySnapshot() (*configv1.Snapshot, error) {
	response, err := m.GetSnapshot(m.t.Context(), &configv1.GetSnapshotRequest{Workspace: m.workspace})
	return response.GetSnapshot(), err
}

func (m *machine) snapshot() *configv1.Snapshot {
	m.t.Helper()
	snapshot, err := m.trySnapshot()
	m.check(err)
	return snapshot
}

func (m *machine) explain() *configv1.ExplainSettingsResponse {
	m.t.Helper()
	explained, err := m.ExplainSettings(m.t.Context(), &configv1.ExplainSettingsRequest{Workspace: m.workspace})
	m.check(err)
	return explained
}

func (m *machine) byName(name string) (*configv1.LoadWorkflowResponse, error) {
	return m.LoadWorkflow(m.t.Context(), &configv1.LoadWorkflowRequest{
		Workspace: m.workspace, Target: &configv1.LoadWorkflowRequest_Name{Name: name}, ForModel: true,
	})
}

func (m *machine) byPath(path string) (*configv1.LoadWorkflowResponse, error) {
	return m.LoadWorkflow(m.t.Context(), &configv1.LoadWorkflowRequest{
		Workspace: m.workspace, Target: &configv1.LoadWorkflowRequest_Path{Path: path}, ForModel: true,
	})
}

// list gives the workflows' names, and a line for each skipped file.
func (m *machine) list() (names, skipped []string) {
	m.t.Helper()
	list, err := m.ListWorkflows(m.t.Context(), &configv1.ListWorkflowsRequest{Workspace: m.workspace})
	m.check(err)
	for _, w := range list.Workflows {
		names = append(names, w.Name)
	}
	for _, file := range list.Skipped {
		skipped = append(skipped, file.Path+": "+file.Reason)
	}
	return names, skipped
}

func setting(explained *configv1.ExplainSettingsResponse, key string) *configv1.Setting {
	return explained.Settings[slices.IndexFunc(explained.Settings, func(s *configv1.Setting) bool { return s.Key == key })]
}

func withMeta(name, body string) string {
	return "export const meta = { name: '" + name + "', description: 'About " + name + "' };\n" + body
}

func wantError(t testing.TB, err error, code codes.Code, pattern string) {
	t.Helper()
	if status.Code(err) != code || !regexp.MustCompile(pattern).MatchString(status.Convert(err).Message()) {
		t.Errorf("error = %v; want %v matching %q", err, code, pattern)
	}
}

// wantLines checks that some line matches each pattern.
func wantLines(t testing.TB, lines []string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString) {
			t.Errorf("no line matches %q in:\n%s", pattern, strings.Join(lines, "\n"))
		}
	}
}

func wantList(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func wantSame[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
