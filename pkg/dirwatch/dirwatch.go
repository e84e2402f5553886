// Package dirwatch asks the kernel what has changed in a set of folders. It asks only when it is asked itself,
// not in the background, so an answer covers every change that was made before the question.
package dirwatch

// Scope says which changes a Watcher reports.
type Scope int

// The scopes.
const (
	// Names are entries that are made, removed or moved, and the attributes of folders.
	Names Scope = iota
	// Contents adds writes to files, and their attributes.
	Contents
)

// Changes are what has happened since the last question. A path may come more than once.
type Changes struct {
	// Paths are the entries that changed, and Folders hold them.
	Paths, Folders []string
	// Replaced are the paths at which another folder may now stand. It is not watched yet.
	Replaced []string
	// Complete is false if the kernel has dropped some.
	Complete bool
}
