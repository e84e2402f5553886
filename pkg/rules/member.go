package rules

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// A member of a shared server chooses a mode and allow rules like anyone else, but only for what stays in the
// workspace and the sandbox. Anything more would act as the server's user, and so needs an admin:
//
//	a file outside the workspace, or a protected one   an admin's approval, each time
//	a private network address, an MCP tool             that, or an allow rule in the settings
//
// Commands need no entry here, because a member's snapshot confines them all.

// withoutMembersChoices gives a judge that knows only the allow rules of the settings, which admins write.
func (j *judge) withoutMembersChoices() *judge {
	if !j.member {
		return j
	}
	strict := *j
	strict.mode, strict.allow = Stricter(j.mode, ModeAutoEdit), j.settingsAllow
	return &strict
}

// needsAdmin reports whether a member's action, which asks, is one of those above.
func (j *judge) needsAdmin(tool string, action *agentv1.Action) bool {
	strict := *j.withoutMembersChoices()
	strict.mode, strict.ask = ModeAutoEdit, nil
	switch action.GetKind() {
	case agentv1.ActionKind_ACTION_KIND_READ:
		return strict.files(ToolRead, reading, action.GetPaths()).Verdict != Allow
	case agentv1.ActionKind_ACTION_KIND_EDIT:
		return strict.files(ToolEdit, editing, action.GetPaths()).Verdict != Allow
	case agentv1.ActionKind_ACTION_KIND_MCP:
		return strict.named(tool, "", false).Verdict != Allow
	case agentv1.ActionKind_ACTION_KIND_FETCH:
		target, err := url.Parse(action.GetUrl())
		if err != nil {
			return true
		}
		ip, literal := literalAddress(canonicalHost(target.Hostname()))
		return literal && isPrivate(ip) && strict.fetch(action.GetUrl()).Verdict != Allow
	}
	return false
}

// holdsServerSecrets reports whether a file of the workspace may hold Skein's store, a token or a model's key.
// The workspace's owner may read these unasked, and a member may not.
func (j *judge) holdsServerSecrets(path string) bool {
	// A worktree lies in the state folder too, and may hold a copy of one that is in the workspace.
	holdsWorkspace := fspath.Inside(j.stateDir, j.workspace)
	twin := j.twin(path)
	isProjectFile := holdsWorkspace && fspath.Inside(j.workspace, twin)
	if fspath.Inside(j.stateDir, twin) && !isProjectFile {
		return !slices.ContainsFunc(j.readable, func(place string) bool {
			place = fspath.Real(place)
			return fspath.Inside(j.stateDir, place) && fspath.Inside(place, path)
		})
	}
	name, folder := strings.ToLower(filepath.Base(path)), strings.ToLower(filepath.Base(filepath.Dir(path)))
	isSettings := strings.HasPrefix(name, "settings.") && slices.Contains([]string{".qwen", ".claude"}, folder)
	return isSettings || name == ".mcp.json" || folder == ".git" && name == "config"
}
