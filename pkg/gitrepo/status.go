package gitrepo

import (
	"context"
	"hash/fnv"
	"strconv"
	"strings"
)

const submoduleMode = "160000"

// state is what git status says. Paths are relative to the repository's top.
type state struct {
	head string // empty before the first commit
	// staged is a digest of the branch's name and of what is staged.
	staged string
	// paths differ from head, the tracked ones first. committed has the ids that head gives them.
	paths     []string
	committed map[string]string
	// ignored are files, and folders in which everything is ignored.
	ignored []string
}

func (r *Repo) status(ctx context.Context, args ...string) (state, error) {
	// Looking inside a submodule would bring in its configuration.
	fixed := []string{"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty"}
	out, err := r.Run(ctx, append(fixed, args...)...)
	if err != nil {
		return state{}, err
	}
	s, staged := state{committed: map[string]string{}}, fnv.New64a()
	for _, record := range Records(out) {
		switch kind, rest, _ := strings.Cut(record, " "); kind {
		case "#":
			if head, ok := strings.CutPrefix(rest, "branch.oid "); ok && head != "(initial)" {
				s.head = head
			} else if strings.HasPrefix(rest, "branch.head ") {
				staged.Write([]byte(rest))
			}
		case "1": // XY sub modeHead modeIndex modeFile idHead idIndex path
			fields := strings.SplitN(rest, " ", 8)
			path, inHead, inIndex := fields[7], fields[5], fields[6]
			s.paths, s.committed[path] = append(s.paths, path), shortID(fields[2], inHead)
			if inIndex != inHead {
				staged.Write([]byte(inIndex + path))
			}
		case "u":
			s.paths = append(s.paths, strings.SplitN(rest, " ", 10)[9])
		case "?":
			s.paths = append(s.paths, strings.TrimSuffix(rest, "/"))
		case "!":
			s.ignored = append(s.ignored, strings.TrimSuffix(rest, "/"))
		}
	}
	s.staged = strconv.FormatUint(staged.Sum64(), 36)
	return s, nil
}

// shortID turns git's mode and id for a file into what contentID gives.
func shortID(mode, id string) string {
	switch {
	case strings.Trim(id, "0") == "":
		return absent
	case mode == "100755":
		return id[:idDigits] + executable
	}
	return id[:idDigits]
}

// differences gives the files of the working folder that differ between two commits, with their ids in the first.
// Either commit may be empty, for none.
func (r *Repo) differences(ctx context.Context, from, to string) (map[string]string, error) {
	ids := map[string]string{}
	if from == to {
		return ids, nil
	}
	if from == "" || to == "" {
		err := r.eachEntry(ctx, from+to, "-r", func(mode, id, path string) {
			if ids[path] = absent; from != "" {
				ids[path] = shortID(mode, id)
			}
		})
		return ids, err
	}
	out, err := r.Run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--end-of-options", from, to, "--", ".")
	// Each file has ":modeFrom modeTo idFrom idTo status", and then its path.
	for records := Records(out); len(records) >= 2; records = records[2:] {
		fields := strings.Fields(strings.TrimPrefix(records[0], ":"))
		ids[records[1]] = shortID(fields[0], fields[2])
	}
	return ids, err
}

// submodules gives those that a commit has in the working folder.
func (r *Repo) submodules(ctx context.Context, commit string) (paths []string, err error) {
	if commit == "" {
		return nil, nil
	}
	err = r.eachEntry(ctx, commit, "-rd", func(mode, _, path string) {
		if mode == submoduleMode {
			paths = append(paths, path)
		}
	})
	return paths, err
}

// unchecked gives the files of the working folder that git status passes over: those marked assume-unchanged or skip-worktree.
func (r *Repo) unchecked(ctx context.Context) (paths []string, err error) {
	out, err := r.Run(ctx, "ls-files", "-v", "-z", "--full-name")
	for _, record := range Records(out) {
		if tag, path, _ := strings.Cut(record, " "); tag == "S" || tag == strings.ToLower(tag) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (r *Repo) eachEntry(ctx context.Context, commit, flags string, visit func(mode, id, path string)) error {
	out, err := r.Run(ctx, "ls-tree", flags, "-z", "--full-name", "--end-of-options", commit)
	for _, record := range Records(out) {
		about, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(about)
		visit(fields[0], fields[2], path)
	}
	return err
}
