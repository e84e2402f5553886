package worktree

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

const resolutionScript = `export const meta = { name: 'resolve-conflicts', description: 'Settles the conflicts between some changes' };
const answer = await agent(%s, { label: 'resolve', workingDir: %s });
if (answer === null) throw new Error('the conflicts were not settled');
return answer;
`

const resolutionPrompt = `Settle the merge conflicts in this folder. It holds the user's files with several changes merged in.

These files conflict. Each is followed by those who changed it:
%s
Edit each file so that it does what every side meant, and remove all conflict markers. A file without markers is binary, or
was deleted or moved by one side: decide what should become of it. ` + "`git diff HEAD`" + ` shows all the changes, and these branches
hold each side alone: %s.

Change nothing else, and do not commit. Then say in a few lines what you decided for each file.`

// prepareResolution makes a worktree with the conflict markers, which is a change like any other once an agent has settled them.
func (a *application) prepareResolution(ctx context.Context, result *combination) (*changesv1.Resolution, error) {
	if len(result.blocked) > 0 {
		return nil, fmt.Errorf("an agent cannot settle the conflicts in %s: git does not track the checkout's side of them",
			plaintext.List(result.blocked, 10))
	}
	s := a.set
	name := s.registry.unusedName("resolution")
	r := s.registry.newRecord(name, name, forResolution, result.snapshot)
	var files strings.Builder
	for _, conflict := range result.conflicts {
		r.Conflicted = append(r.Conflicted, conflict.Path)
		fmt.Fprintf(&files, "- %s: %s\n", plaintext.Quote(conflict.Path), sides(conflict))
	}
	var branches []string
	r.PartTrees = map[string]string{}
	for _, ch := range a.changes {
		r.Replaces, r.PartTrees[ch.Name] = append(r.Replaces, ch.Name), ch.work.tree
		branches = append(branches, fmt.Sprintf("%s (%s)", ch.Branch, plaintext.Quote(ch.label())))
	}
	unlock, err := s.maker.make(ctx, a.checkout, result.snapshot, r, result.tree)
	if err != nil {
		return nil, err
	}
	unlock()
	prompt := fmt.Sprintf(resolutionPrompt, files.String(), strings.Join(branches, ", "))
	script := fmt.Sprintf(resolutionScript, plaintext.Quote(prompt), plaintext.Quote(r.Path))
	return &changesv1.Resolution{Name: r.Name, Workspace: s.workspace.dir, Script: script}, nil
}

func sides(conflict *changesv1.Conflict) string {
	var sides []string
	for _, label := range conflict.GetLabels() {
		sides = append(sides, plaintext.Quote(label))
	}
	if conflict.GetCheckout() {
		sides = append(sides, "the checkout")
	}
	return strings.Join(sides, " and ")
}

// DescribeConflicts names each file that conflicts, and who changed it.
func DescribeConflicts(conflicts []*changesv1.Conflict) (lines []string) {
	for _, conflict := range conflicts {
		lines = append(lines, fmt.Sprintf("%s, changed by %s", conflict.GetPath(), sides(conflict)))
	}
	return lines
}

// unresolved gives the files of a resolution that still have conflict markers.
func (r *record) unresolved() (paths []string) {
	for _, path := range r.Conflicted {
		full := filepath.Join(r.Path, path)
		if info, err := os.Lstat(full); err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, _ := os.ReadFile(full)
		for line := range bytes.Lines(content) {
			if bytes.HasPrefix(line, []byte("<<<<<<< ")) || bytes.HasPrefix(line, []byte(">>>>>>> ")) {
				paths = append(paths, path)
				break
			}
		}
	}
	return paths
}

// allParts gives the changes that a resolution combines, and those that they combine in turn.
func (ch *change) allParts() (parts []*change) {
	for _, part := range ch.parts {
		parts = append(append(parts, part.allParts()...), part)
	}
	return parts
}

// checkPartsUnchanged keeps a resolution from clearing away work that was done after it was prepared.
func (a *application) checkPartsUnchanged() error {
	for _, resolution := range a.withParts() {
		for _, part := range resolution.parts {
			if part.work != nil && part.work.tree != resolution.PartTrees[part.Name] {
				return fmt.Errorf("%s has changed since %s was made; discard that, and resolve again", plaintext.Quote(part.label()),
					resolution.Name)
			}
		}
	}
	return nil
}
