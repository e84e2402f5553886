package site

import (
	"os"
	"os/exec"
)

// NodeProgram is the path of a program in test/node, whose packages must be installed.
func (s *Site) NodeProgram(name string) string {
	s.t.Helper()
	if _, err := os.Stat(Repo("test", "node", "node_modules")); err != nil {
		s.t.Fatalf("run `npm ci` in test/node first: %v", err)
	}
	return Repo("test", "node", name)
}

// Node prepares a program in test/node for Launch, in the project and with the site's environment.
func (s *Site) Node(name string, args ...string) *exec.Cmd {
	s.t.Helper()
	command := exec.Command("node", append([]string{s.NodeProgram(name)}, args...)...)
	command.Dir, command.Env = s.Project, s.Env
	return command
}
