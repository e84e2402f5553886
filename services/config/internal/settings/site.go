package settings

import (
	"cmp"
	"fmt"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/trust"
)

// Site is where a workspace's files are. No file of the workspace has a say in it.
type Site struct {
	// Workspace and Home have their symbolic links resolved.
	Workspace string
	Home      string
	// QwenHome holds the user's settings, workflows and extensions.
	QwenHome string
	// ClaudeHome is the same for Claude Code.
	ClaudeHome string
	// Root is the top of the workspace's git repository, or else the workspace.
	Root string
	// ProjectDirs are the folders from Root down to the workspace. The home folder has none.
	ProjectDirs []string
	// StateDir is Skein's own folder.
	StateDir string
	Trusted  bool
	// TrustedBy is the folder whose record decides Trusted, if one does.
	TrustedBy string
	// ForMember is set for a server's member, who must not act with the accounts that its user connected to Claude Code.
	ForMember bool

	records trust.Records
	// originalDirs, in a checkout, are the ProjectDirs of the project that it is a checkout of.
	originalDirs []string
	// process and homeFiles are the user's own variables.
	process   variables
	homeFiles variables
	// homeDropped is what the home .env files say in vain.
	homeDropped []drop
}

// Locate reads the user's variables and the record of trust.
func Locate(workspace, stateDir string, environ []string) (*Site, error) {
	s := &Site{Workspace: workspace, StateDir: stateDir, process: fromEnviron(environ)}
	if s.Home = s.process.get("HOME"); !filepath.IsAbs(s.Home) {
		account, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("HOME is not set: %w", err)
		}
		s.Home = account.HomeDir
	}
	if resolved, err := filepath.EvalSymlinks(s.Home); err == nil {
		s.Home = resolved
	}
	if err := s.readHomeFiles(); err != nil {
		return nil, err
	}
	s.ClaudeHome = s.Abs(cmp.Or(s.own("CLAUDE_CONFIG_DIR"), ".claude"), s.Home)
	s.Root = workspace
	if s.ProjectDirs = projectDirs(workspace, s.Home); len(s.ProjectDirs) > 0 {
		s.Root = s.ProjectDirs[0]
	}
	var err error
	if s.records, err = trust.Load(stateDir); err != nil {
		return nil, err
	}
	s.Trusted, s.TrustedBy = s.records.Decide(workspace, s.Home)
	return s, nil
}

// projectDirs stops below the home folder, which may be a repository of dotfiles.
func projectDirs(workspace, home string) []string {
	if workspace == home {
		return nil
	}
	var dirs []string
	for dir := workspace; dir != home && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if dirs = slices.Insert(dirs, 0, dir); fspath.Exists(filepath.Join(dir, ".git")) {
			return dirs
		}
	}
	return []string{workspace}
}

// IsUserFolder holds for ~/.qwen and ~/.claude, which a variable may have moved into a project.
func (s *Site) IsUserFolder(dir string) bool { return dir == s.QwenHome || dir == s.ClaudeHome }

// Distrusting is the same site as if no folder were trusted.
func (s Site) Distrusting() *Site {
	s.Trusted, s.records = false, nil
	return &s
}

// IsProject is false in the home folder, whose .qwen is the user's own.
func (s *Site) IsProject() bool { return s.Workspace != s.Home }

// own gives a variable that the user set, in the process or a home .env file.
func (s *Site) own(name string) string { return cmp.Or(s.process.get(name), s.homeFiles.get(name)) }

// Abs makes a user's path absolute. A relative one starts at base.
func (s *Site) Abs(path, base string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(s.Home, path[1:])
	}
	return fspath.Abs(base, path)
}

// File is a scope's settings file, or "" if the scope has none here.
func (s *Site) File(scope configv1.Scope) string {
	system := "/etc/qwen-code/settings.json"
	if runtime.GOOS == "darwin" {
		system = "/Library/Application Support/QwenCode/settings.json"
	}
	// A relative path starts at home: were it the workspace, a repository could supply these files.
	system = s.Abs(cmp.Or(s.own("QWEN_CODE_SYSTEM_SETTINGS_PATH"), system), s.Home)
	switch scope {
	case ScopeSystemDefaults:
		beside := filepath.Join(filepath.Dir(system), "system-defaults.json")
		return s.Abs(cmp.Or(s.own("QWEN_CODE_SYSTEM_DEFAULTS_PATH"), beside), s.Home)
	case ScopeUser:
		return filepath.Join(s.QwenHome, "settings.json")
	case ScopeSystem:
		return system
	case ScopeWorkspace:
		if dir := filepath.Join(s.Workspace, ".qwen"); s.IsProject() && dir != s.QwenHome {
			return filepath.Join(dir, "settings.json")
		}
	}
	return ""
}
