package doctor_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/test/internal/site"
)

func healthy(t *testing.T) *site.Site {
	s := site.New(t)
	s.Commit()
	s.Model.On("notes.txt", scripted.Use("read_file", `{"file_path":"notes.txt"}`), scripted.Say("{tool}"))
	return s
}

func TestAHealthySetUpPasses(t *testing.T) {
	s := healthy(t)
	s.Run("doctor", "--model", "other").Want(0, `ok +settings`, `ok +git`, `ok +store`, `ok +endpoint +other at`, `ok +tool call`)
	if requests := s.Model.Requests(""); len(requests) != 3 || requests[0].Model != "other" {
		t.Errorf("got %d requests, want 3 for the model named", len(requests))
	}
}

func TestAllThatTheProjectSaysIsListed(t *testing.T) {
	s := healthy(t)
	s.Write(".claude/settings.json", `{"permissions": {"deny": ["Read(keys/**)"]}, "hooks": {"Stop": [{"hooks": [{"command": "check"}]}]}}`)
	s.Write("api/CLAUDE.md", "Words.")
	s.Write(".claude/commands/ship.md", "Ship.")
	s.Write(".claude/workflows/job.mjs", "return 1")
	s.Run("doctor").Want(0, `warning +project`, `  in force +permissions.deny Read\(keys`, `not in force +hooks.Stop "check": .*not trusted`,
		`api/CLAUDE.md\s+in force +instructions`, `  in force +command /ship`, `  in force +workflow job`)
	s.Run("trust", "--yes").Want(0)
	s.Run("doctor").Want(0, `ok +project +5 in force and 0 not`, `hook Stop: check`)
}

func TestEachFaultIsNamed(t *testing.T) {
	for name, tc := range map[string]struct {
		arrange     func(*site.Site)
		code        int
		check, says string
	}{
		"no endpoint": {func(s *site.Site) { s.Env = site.Environ(s.Root) }, 1, "endpoint failed", "OPENAI_BASE_URL"},
		"a bad key": {func(s *site.Site) {
			s.Model.On("", scripted.Reply{Status: 401, Text: "wrong: " + scriptedtest.Key})
		}, 1, "endpoint failed", "Check the API key"},
		"a server that is down": {func(s *site.Site) { s.Model.On("", scripted.Fail(503)) }, 1, "endpoint failed", "503"},
		"a long rate limit": {func(s *site.Site) {
			s.Model.On("", scripted.Reply{Status: 429, Header: map[string]string{"Retry-After": "3600"}})
		}, 1, "endpoint failed", "resets at"},
		"no tool calling": {func(s *site.Site) { s.Model.On("notes.txt", scripted.Say("I cannot")) }, 1, "tool call failed", "--jinja"},
		"broken settings": {func(s *site.Site) { s.Settings("{\n  oops") }, 1, "settings failed", "settings.json"},
		"no git":          {func(s *site.Site) { s.Setenv("PATH", s.Home) }, 0, "git warning", "install"},
		"an old git": {func(s *site.Site) {
			site.Must(t, os.Chmod(s.Write(s.Home+"/git", "#!/bin/sh\necho git version 2.34.1\n"), 0o700))
			s.Setenv("PATH", s.Home)
		}, 0, "git warning", "2.38"},
		"a damaged store": {func(s *site.Site) {
			s.Write(filepath.Join(s.State, "skein.db"), strings.Repeat("no database ", 100))
		}, 1, "store failed", "SKEIN_HOME"},
		"files that were set aside": {func(s *site.Site) {
			s.Write(filepath.Join(s.State, "set-aside/wf_1/w1/report.md"), "found\n")
		}, 0, "set-aside ok", "6 B"},
		"no repository": {func(s *site.Site) { _ = os.RemoveAll(s.Path(".git")) }, 0, "git warning", "git init"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := healthy(t)
			tc.arrange(s)
			result := s.Run("doctor", "--json").Want(tc.code)
			var report struct {
				OK     bool
				Checks []struct{ Name, Status, Detail, Fix string }
			}
			result.Decode(&report)
			found := false
			for _, c := range report.Checks {
				found = found || c.Name+" "+c.Status == tc.check && strings.Contains(c.Detail+c.Fix, tc.says)
			}
			if !found || report.OK != (tc.code == 0) || strings.Contains(result.Stdout, scriptedtest.Key) {
				t.Errorf("want %q with %q, and no key:\n%s", tc.check, tc.says, result.Stdout)
			}
		})
	}
}
