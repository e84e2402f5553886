package files

import (
	"crypto/rand"
	"path/filepath"
	"strings"
)

const (
	tempPrefix = ".skein-"
	tempLength = 12
	// tempAlphabet is that of rand.Text.
	tempAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
)

// TempName is for a file that is written beside another, and then renamed over it.
func TempName() string { return tempPrefix + rand.Text()[:tempLength] }

// IsTemp reports a file with a TempName. It is no one's work: it is about to be renamed, or Skein was killed before that.
func IsTemp(path string) bool {
	random, found := strings.CutPrefix(filepath.Base(path), tempPrefix)
	return found && len(random) == tempLength && strings.Trim(random, tempAlphabet) == ""
}
