package shell

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// Needs is what a step's words show that it takes, besides files. It is a forecast that spares a doomed
// run in the sandbox, and protects nothing: the sandbox blocks the same things in a command that hides them.
type Needs struct {
	// Host means another user's rights, a service of this machine, or the user's sign-in to a remote one.
	Host bool
	// Processes means that it looks at other processes, or signals them.
	Processes bool
	// Network means that it downloads from hosts that it does not name. Sites are those that it does name.
	Network bool
	Sites   []string
}

const (
	hostPrograms = "sudo su doas ssh scp sftp ping dig nslookup telnet docker podman kubectl helm systemctl service journalctl crontab " +
		"apt apt-get dnf yum pacman brew snap gh glab aws gcloud az open xdg-open osascript skein"
	processPrograms = "ps pgrep top lsof ss netstat kill pkill killall"
)

// downloaders lists, for each package manager, the subcommands that use its registry.
func downloaders(program string) string {
	switch strings.TrimRight(program, "0123456789.") {
	case "npm", "pnpm", "yarn", "bun":
		return "install i ci add update upgrade outdated audit view info publish dlx create"
	case "pip", "pipx", "poetry", "gem", "bundle", "composer", "conda", "mamba":
		return "install add update download lock publish require"
	case "uv":
		return "add sync lock publish"
	case "cargo":
		return "install add fetch update search publish"
	case "go":
		return "get install"
	case "rustup":
		return "install update"
	}
	return ""
}

// Needs reads the step's own program, not one that it starts.
func (s *Step) Needs() (needs Needs) {
	if len(s.Words) == 0 || len(s.Words) == 2 && OneOf(s.Words[1], "--version -V --help") {
		return needs
	}
	words := s.Words
	if len(words) > 2 && words[1] == "-m" || len(words) > 2 && words[0] == "uv" && words[1] == "pip" {
		words = words[slices.IndexFunc(words[1:], func(word string) bool { return word != "-m" })+1:]
	}
	program, line := filepath.Base(words[0]), syntaxOf(words[1:], "")
	switch {
	case OneOf(program, hostPrograms):
		needs.Host = true
	case OneOf(program, processPrograms):
		needs.Processes = true
	case OneOf(program, "curl wget"):
		needs.Sites = sites(line.operands)
	case program == "git":
		_, rest := gitOptions(words[1:])
		needs.Network = len(rest) > 0 && (OneOf(rest[0], "fetch pull push ls-remote") || rest[0] == "clone" && hasAddress(rest[1:]))
	case len(line.operands) > 0 && OneOf(line.operands[0], downloaders(program)):
		needs.Network = len(line.values("", "offline no-index")) == 0
	}
	return needs
}

// hasAddress is true if one argument is such as https://host/x or git@host:x.
func hasAddress(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, ":") })
}

func sites(operands []string) (hosts []string) {
	for _, operand := range operands {
		if strings.HasPrefix(operand, "localhost") || strings.HasPrefix(operand, "127.0.0.1") {
			operand = "http://" + operand
		}
		if target, err := url.Parse(operand); err == nil && target.Hostname() != "" {
			hosts = append(hosts, target.Hostname())
		}
	}
	return hosts
}

// Operands gives, as paths, the arguments of a program that this package knows nothing about. Any may be a file that it opens.
func (s *Step) Operands() (paths []string) {
	if len(s.Words) == 0 {
		return nil
	}
	if _, known := readerFor(filepath.Base(s.Words[0])); known {
		return nil
	}
	for i, word := range s.Words {
		if i > 0 && isExclusion(s.Words[i-1], word) {
			continue
		}
		if _, value, assigns := strings.Cut(word, "="); assigns && strings.HasPrefix(word, "-") {
			word = value
		}
		isOnPath := i == 0 && !strings.Contains(word, "/")
		if word != "" && !isOnPath {
			paths = append(paths, from(s.dir, word)...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, Unknown) })
}

// isExclusion is true for a word that names what a program is to leave alone, as in --exclude=.env or --ignore .env.
func isExclusion(previous, word string) bool {
	const flags = "--exclude --exclude-dir --ignore --ignore-pattern --ignore-glob --extend-exclude --skip"
	name, _, attached := strings.Cut(word, "=")
	return attached && OneOf(name, flags) || OneOf(previous, flags)
}
