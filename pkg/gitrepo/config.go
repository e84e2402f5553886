package gitrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type setting struct{ key, value string }

// kind drops the name from the middle of a key: filter.lfs.clean is a filter.clean.
func (s setting) kind() string {
	section, _, _ := strings.Cut(s.key, ".")
	return section + filepath.Ext(s.key)
}

var fixedSettings = []setting{
	{"core.checkStat", "default"},
	{"core.fsmonitor", "false"},
	{"core.hooksPath", os.DevNull},
	{"core.ignoreStat", "false"},
	{"core.safecrlf", "false"},
	{"core.splitIndex", "false"},
	{"core.trustCtime", "true"},
	{"gc.auto", "0"},
	{"maintenance.auto", "false"},
	// Git LFS uses the objects that are here, and downloads none: the repository chooses the transport.
	{"lfs.url", "file://" + os.DevNull},
	{"lfs.skipdownloaderrors", "true"},
}

// lfsFilters are the commands that `git lfs install` writes.
var lfsFilters = []string{
	"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process",
	"git-lfs smudge --skip -- %f", "git-lfs filter-process --skip",
}

// disarm gives the settings that switch off the programs that a repository names.
// They have no common switch, so each is overridden by name.
func disarm(own []setting) (overrides []setting) {
	lfsRunsPrograms := slices.ContainsFunc(own, func(s setting) bool {
		return strings.HasPrefix(s.key, "lfs.extension.") || strings.HasPrefix(s.key, "lfs.customtransfer.")
	})
	for _, s := range own {
		switch s.kind() {
		case "filter.clean", "filter.smudge", "filter.process":
			if lfsRunsPrograms || !slices.Contains(lfsFilters, s.value) {
				filter := strings.TrimSuffix(s.key, filepath.Ext(s.key))
				overrides = append(overrides, setting{s.key, ""}, setting{filter + ".required", "false"})
			}
		case "merge.driver":
			overrides = append(overrides, setting{s.key, "git merge-file %A %O %B"})
		case "gpg.program", "gpg.defaultkeycommand":
			overrides = append(overrides, setting{s.key, "false"})
		}
	}
	return overrides
}

// Trusted gives a copy whose calls use the repository's hooks, and the programs that it names for signing.
func (r *Repo) Trusted() *Repo {
	other := *r
	other.overrides = slices.DeleteFunc(slices.Clone(r.overrides), func(s setting) bool { return s.key == "core.hooksPath" || s.signs() })
	return &other
}

// NamesSigningProgram reports whether the repository names a program for signing that calls do not run.
func (r *Repo) NamesSigningProgram() bool { return slices.ContainsFunc(r.overrides, setting.signs) }

func (s setting) signs() bool { return strings.HasPrefix(s.key, "gpg.") }

// DisabledFilters names the repository's own filters, which calls do not run.
func (r *Repo) DisabledFilters() (names []string) {
	for _, s := range r.overrides {
		if s.kind() == "filter.required" {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(s.key, "filter."), ".required"))
		}
	}
	return names
}

// inheritedVariables are git's variables that calls keep. Under a git hook, others such as GIT_DIR
// and GIT_INDEX_FILE would redirect every call.
var inheritedVariables = []string{
	"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
}

func (r *Repo) environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(inheritedVariables, name)
	})
	settings := append(environmentSettings(), r.overrides...)
	// A partial clone would fetch what it lacks, with a transport of the repository's choosing.
	env = append(env, "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return append(env, r.env...)
}

// environmentSettings gives the settings in the user's environment, such as a container's safe.directory.
func environmentSettings() (settings []setting) {
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for i := range count {
		key := os.Getenv(fmt.Sprint("GIT_CONFIG_KEY_", i))
		if key == "" {
			break
		}
		settings = append(settings, setting{key, os.Getenv(fmt.Sprint("GIT_CONFIG_VALUE_", i))})
	}
	// `git -c` passes its settings on as 'key'='value' or 'key=value'.
	if parameters := os.Getenv("GIT_CONFIG_PARAMETERS"); parameters != "" {
		for _, match := range regexp.MustCompile(`(?i)'safe\.directory(?:'='|=)([^']*)'`).FindAllStringSubmatch(parameters, -1) {
			settings = append(settings, setting{"safe.directory", match[1]})
		}
	}
	return settings
}
