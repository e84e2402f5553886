package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/rules"
)

const (
	// anyObject matches the files in which git keeps content, large files too.
	anyObject = `/\.git(/[^/]+)*/objects/`
	// objectDigits of its name tell a loose object from any that comes later.
	objectDigits = 10
	// maxLooseObjects keeps the profile quick to compile. Git packs them by itself at about 6,700.
	maxLooseObjects = 7000
)

// addNewObjects denies what git stores while the command runs, as by `git add .env`, which no check has seen.
// Seatbelt cannot tell a file's age, so the profile names the objects that were there before.
func (s *seatbelt) addNewObjects() {
	places, stores, known := slices.Clone(s.privates), []filter{}, []filter{}
	for _, tree := range s.trees {
		places = append(places, tree.root)
	}
	for _, gitDir := range slices.Sorted(maps.Keys(s.wholeRepositories)) {
		stores = append(stores, within(gitDir+"/objects", gitDir+"/lfs/objects"))
		known = append(known, objectsBefore(gitDir+"/objects", s.began))
	}
	objects := anyOf(append(stores, allOf(within(places...), matching(anyObject)))...)
	s.rule("deny", readOperations, without(objects, anyOf(append(known, isFolder)...)))
}

func objectsBefore(store string, limit time.Time) filter {
	isOld := func(path string) bool {
		var info unix.Stat_t
		return unix.Lstat(path, &info) == nil && time.Unix(info.Ctim.Unix()).Before(limit)
	}
	var packs, loose []string
	folders, _ := os.ReadDir(store) // what cannot be listed stays denied
	for _, folder := range folders {
		files, _ := os.ReadDir(filepath.Join(store, folder.Name()))
		for _, file := range files {
			switch name := folder.Name() + "/" + file.Name(); {
			case !isOld(filepath.Join(store, name)), strings.Contains(name, "tmp"):
			case folder.Name() == "pack":
				packs = append(packs, filepath.Join(store, name))
			case len(folder.Name()) == 2 && len(name) > objectDigits && len(loose) < maxLooseObjects:
				loose = append(loose, regexp.QuoteMeta(name[:objectDigits+1]))
			}
		}
	}
	var expressions []string
	for names := range slices.Chunk(loose, rules.MaxExpressionBytes/(objectDigits+3)) {
		expressions = append(expressions, "/objects/("+strings.Join(names, "|")+")")
	}
	return anyOf(within(store+"/info"), exactly(packs...), allOf(within(store), matching(expressions...)))
}
