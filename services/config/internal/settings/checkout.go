package settings

// WithoutProject is the same site with only the user's and the System files.
func (s Site) WithoutProject() *Site {
	s.Workspace, s.Root, s.ProjectDirs = s.Home, s.Home, nil
	return &s
}

// AsCheckoutOf is the site of a fetched ref. It is never trusted, and the project's own settings files
// count beside its copies, so that a ref cannot shed a deny rule or a ceiling by deleting it.
func (s Site) AsCheckoutOf(project *Site) *Site {
	s.originalDirs = project.ProjectDirs
	return s.Distrusting()
}

// settingsDirs gives the folders that hold project settings, weakest first, each with the folder that its rules speak of.
func (s *Site) settingsDirs(yield func(holder, project string) bool) {
	for i, dir := range s.ProjectDirs {
		if !yield(dir, dir) || i < len(s.originalDirs) && !yield(s.originalDirs[i], dir) {
			return
		}
	}
}
