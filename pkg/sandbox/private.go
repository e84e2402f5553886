package sandbox

// PrivateFolder gives a folder that only the user can read, and the same one for the same names. Confined commands
// do not see it, unless it is their Profile's Input. Close removes it, as does a later launcher if this process is killed.
func (l *Launcher) PrivateFolder(names ...string) (string, error) {
	if l == nil {
		return "", errNoLauncher
	}
	return l.scratch.folder(append([]string{"for callers"}, names...)...)
}
