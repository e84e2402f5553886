package fspath

import "path/filepath"

// SplitSearchPath separates the entries of a PATH that lead into a project, as those of an active Python environment or
// of `npx` do, from the other absolute ones. An agent can put a program of any name in the former.
// A project that holds the home folder has no such entries, since its toolchains are the user's own.
func SplitSearchPath(path, project, home string) (inProject, elsewhere []string) {
	holdsToolchains := project == "/" || Inside(project, home)
	for _, dir := range filepath.SplitList(path) {
		switch {
		case !filepath.IsAbs(dir):
		case !holdsToolchains && (Inside(project, filepath.Clean(dir)) || Inside(project, Real(dir))):
			inProject = append(inProject, dir)
		default:
			elsewhere = append(elsewhere, dir)
		}
	}
	return inProject, elsewhere
}
