package gitrepo

import "context"

type Worktree struct{ Path, Branch, Base string }

func AddWorktree(ctx context.Context, workspace, path, branch string) (Worktree, error) {
	return Worktree{}, nil
}
func (w Worktree) Root(workspace string) string { return w.Path }
func (w Worktree) RemoveIfUnchanged(ctx context.Context, workspace string) (bool, error) {
	return false, nil
}
func LinkedWorktree(ctx context.Context, workspace, dir string) (string, error) { return dir, nil }
func Fingerprint(ctx context.Context, workspace string) ([]byte, error)         { return nil, nil }
func Changed(ctx context.Context, workspace string, fingerprint []byte) ([]string, error) {
	return nil, nil
}
