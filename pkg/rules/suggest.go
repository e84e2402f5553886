package rules

import (
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/shell"
)

// suggestCommand gives a rule for commands like this one, such as Bash(go test *), so that a hundred
// agents do not ask a hundred times. It is empty where such a rule would allow anything at all.
func suggestCommand(step *shell.Step, dir string) string {
	source := step.Unwrapped()
	words := step.Words[min(wrapperWords(step, source), len(step.Words)):]
	n := wordsThatMatter(words, dir)
	if n == 0 {
		return ""
	}
	prefix := strings.Join(words[:n], " ")
	if !isPlain(prefix, " -_./:@+") || !strings.HasPrefix(source+" ", prefix+" ") {
		return ""
	}
	return "Bash(" + prefix + " *)"
}

// wordsThatMatter counts the leading words that say what a command does, or gives 0 if all of them matter.
func wordsThatMatter(words []string, dir string) int {
	if len(words) == 0 {
		return 0
	}
	// upTo gives n if the last of the first n words is a name rather than a flag.
	upTo := func(n int) int {
		if len(words) < n || strings.HasPrefix(words[n-1], "-") {
			return 0
		}
		return n
	}
	second := ""
	if len(words) > 1 {
		second = words[1]
	}
	// after gives the count for the command that starts after n words.
	after := func(n int) int {
		if upTo(n+1) > 0 {
			if inner := wordsThatMatter(words[n:], dir); inner > 0 {
				return n + inner
			}
		}
		return 0
	}
	switch program := strings.TrimRight(filepath.Base(words[0]), "0123456789."); program {
	case "echo", "printf", "mkdir", "touch":
		return 1
	case "sed":
		return inPlaceFlag(words)
	case "npx", "bunx", "uvx":
		return after(1)
	case "python", "node", "ruby", "perl", "php", "lua", "Rscript", "tsx", "bash", "sh", "zsh", "source", "":
		if program == "python" && second == "-m" {
			return upTo(3)
		}
		if strings.HasPrefix(second, "/dev/") {
			return 0
		}
		return upTo(2)
	case "gh", "glab", "aws", "gcloud", "az":
		return upTo(3)
	case "git":
		if shell.OneOf(second, "push reset clean config rebase filter-branch submodule bisect") {
			return 0
		}
		return upTo(2)
	case "npm", "pnpm", "yarn", "bun", "deno", "go", "cargo", "uv", "poetry", "bundle", "docker", "podman", "kubectl", "pip":
		switch {
		case shell.OneOf(second, "exec x dlx"), second == "run" && shell.OneOf(program, "uv poetry"):
			return after(2)
		case second == "eval":
			return 0
		case shell.OneOf(second, "run compose"):
			return upTo(3)
		}
		return upTo(2)
	default:
		const alsoOpenEnded = "gawk curl wget nc scp rsync tar kill pkill killall sqlite psql mysql osascript export declare"
		if shell.RunsOrTouchesAnything(program) || shell.OneOf(program, alsoOpenEnded) {
			return 0
		}
	}
	if isPlain(second, "-:") && upTo(2) > 0 && !fspath.Exists(filepath.Join(dir, second)) {
		return 2
	}
	return 1
}

// inPlaceFlag counts the words of a sed command up to its -i, or gives 0 if that is not among the flags that it starts with.
func inPlaceFlag(words []string) int {
	for i, word := range words[1:] {
		switch {
		case strings.HasPrefix(word, "-i"), shell.OneOf(word, "--in-place -Ei -ri"):
			return i + 2
		case !shell.OneOf(word, "-E -r"):
			return 0
		}
	}
	return 0
}
