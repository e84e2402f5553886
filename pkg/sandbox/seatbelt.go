package sandbox

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/skein/skein/pkg/rules"
)

// seatbeltBase lets programs start and find out about the machine, and nothing else.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem pseudo-tty file-read-metadata)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
`

// seatbeltProfile says in Seatbelt's language what the view says in mounts. Of two rules that match, the later decides.
// proxyPort is 0 without a proxy. macOS cannot give a command a loopback of its own, so it gets none.
func seatbeltProfile(v view, proxyPort int) string {
	var out strings.Builder
	// Only a profile that enforces nothing but deny rules has the whole machine.
	isOpen := v["/"].kind == editable
	if isOpen {
		out.WriteString("(version 1)\n(allow default)\n")
	} else {
		out.WriteString(seatbeltBase)
	}
	rule := func(action, filter, path string) {
		fmt.Fprintf(&out, "(%s (%s %s))\n", action, filter, seatbeltString(path))
	}
	var editables, restricted []string
	for _, path := range v.paths() {
		_, outer := v.at(filepath.Dir(path))
		switch m := v[path]; m.kind {
		case empty, unreadable:
			rule("deny file-read-data file-read-xattr file-write*", "subpath", path)
		case readOnly, overlay:
			rule("allow file-read*", "subpath", path)
			rule("deny file-write*", "subpath", path)
		case editable:
			rule("allow file-read* file-write*", "subpath", path)
			if !isOpen {
				editables = append(editables, path)
			}
		case private:
			rule("allow file-read* file-write*", "subpath", m.source)
		}
		if outer.kind == editable && path != "/" {
			restricted = append(restricted, path)
		}
	}
	// Rules go by path, so a folder above a restricted file must keep its name.
	for _, path := range restricted {
		for dir := filepath.Dir(path); dir != "/" && v.showsHost(dir); dir = filepath.Dir(dir) {
			rule("deny file-write-unlink", "literal", dir)
		}
	}
	for _, path := range editables {
		for _, name := range rules.ProtectedNames() {
			rule("deny file-write*", "regex", "^"+regexp.QuoteMeta(path)+"/(.*/)?"+anyCase(name)+"(/|$)")
		}
		rule("deny file-write-create", "regex", "^"+regexp.QuoteMeta(path)+"/(.*/)?"+anyCase(".env")+`(\.[^/]*)?$`)
	}
	if proxyPort != 0 {
		fmt.Fprintf(&out, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", proxyPort)
	}
	return out.String()
}

func seatbeltString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// anyCase gives a regular expression for a name on a file system that ignores case.
func anyCase(name string) string {
	var out strings.Builder
	for _, r := range name {
		if unicode.IsLetter(r) {
			fmt.Fprintf(&out, "[%c%c]", unicode.ToLower(r), unicode.ToUpper(r))
		} else {
			out.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return out.String()
}
