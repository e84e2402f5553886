package gitrepo

import (
	"bytes"
	"compress/flate"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Fingerprint stands for the content of a folder's files. It holds the state of each repository
// there, under the path of its .git, and an id for each file that the repository's commit does not
// vouch for. Paths are relative to the top of the outermost repository, or else to the folder.
//
// A file's id is "content,stamp". The stamp saves reading a file again, and stands in for the
// content of one that was not read at all. Either part may be empty.
type Fingerprint map[string]string

const (
	// A file above this size is known by its size and time, as reading it would be slow.
	maxHashedBytes = 32 << 20
	idDigits       = 16
	absent         = "-"
	gitDir         = ".git"
	// executable follows the content id of a file that its owner may run.
	executable = "x"
)

// Encode gives what Apply needs to turn an earlier fingerprint into this one. For the whole, pass nil.
func (f Fingerprint) Encode(earlier Fingerprint) []byte {
	var encoded []byte
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if earlier[path] != f[path] {
			encoded = append(encoded, "\x00"+f[path]+" "+path...)
		}
	}
	for path := range earlier {
		if f[path] == "" {
			encoded = append(encoded, "\x00 "+path...)
		}
	}
	return encoded
}

// Apply changes the fingerprint as Encode said. It also reads the first release's form, which
// starts with "@" and the commit, and which is compressed if it starts with "z".
func (f Fingerprint) Apply(encoded []byte) (err error) {
	if packed, ok := bytes.CutPrefix(encoded, []byte("z")); ok {
		if encoded, err = io.ReadAll(flate.NewReader(bytes.NewReader(packed))); err != nil {
			return fmt.Errorf("read the fingerprint: %w", err)
		}
	}
	entries := strings.Split(string(encoded), "\x00")
	if head, ok := strings.CutPrefix(entries[0], "@"); ok {
		f[gitDir] = head
	}
	for _, entry := range entries[1:] {
		if id, path, _ := strings.Cut(entry, " "); id == "" {
			delete(f, path)
		} else {
			f[path] = id
		}
	}
	return nil
}

// fromFirstRelease reports a fingerprint that says nothing of nested repositories, or of which files are executable.
func (f Fingerprint) fromFirstRelease() bool {
	state, inRepository := f[gitDir]
	return inRepository && !strings.Contains(state, ",")
}

// stampOf changes whenever the file is written to or replaced.
func stampOf(info fs.FileInfo) string {
	numbers := make([]byte, 0, 3*binary.MaxVarintLen64)
	for _, n := range []int64{info.Size(), info.ModTime().UnixNano(), ChangeTime(info).UnixNano()} {
		numbers = binary.AppendVarint(numbers, n)
	}
	digest := fnv.New64a()
	digest.Write(numbers)
	return strconv.FormatUint(digest.Sum64(), 36)
}

// contentID is the start of the id that git would give the file, in the hash that head is in. It marks an executable file.
func contentID(path string, info fs.FileInfo, head string) string {
	digest := sha1.New()
	if len(head) == 2*sha256.Size {
		digest = sha256.New()
	}
	fmt.Fprintf(digest, "blob %d\x00", info.Size())
	switch {
	case info.IsDir():
		return "folder"
	case info.Mode()&os.ModeSymlink != 0:
		target, _ := os.Readlink(path)
		fmt.Fprint(digest, target)
	case !info.Mode().IsRegular() || info.Size() > maxHashedBytes || !copyFile(digest, path):
		fmt.Fprint(digest, info.ModTime().UnixNano())
	}
	id := hex.EncodeToString(digest.Sum(nil))[:idDigits]
	if info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
		return id + executable
	}
	return id
}

func copyFile(to io.Writer, path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err == nil
}
