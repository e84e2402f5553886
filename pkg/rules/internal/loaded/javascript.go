package loaded

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/shell"
)

var javaScriptImport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:require\s*\(|import\s*\(?|from)\s*["'\x60]([^"'\x60\s$]+)["'\x60]`)
})

// nodeModules are built in, so no package can stand in for them.
const nodeModules = "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain " +
	"events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream " +
	"string_decoder timers tls tty url util v8 vm worker_threads zlib"

func (c *Code) addJavaScript(start Start, dir, text string) {
	for _, match := range javaScriptImport().FindAllStringSubmatch(text, -1) {
		switch specifier, name := match[1], packageName(match[1]); {
		case specifier[0] == '.', specifier[0] == '/':
			c.addJavaScriptFile(start, fspath.Abs(dir, specifier))
		case !strings.ContainsAny(specifier, ":#") && !shell.OneOf(name, nodeModules):
			c.addPackage(dir, name)
		}
	}
}

// addJavaScriptFile adds each file that Node would try for a path, up to the one that it finds.
func (c *Code) addJavaScriptFile(start Start, path string) {
	tries := []string{path}
	if compiled, ok := strings.CutSuffix(path, ".js"); ok {
		tries = append(tries, compiled+".ts")
	}
	for ending := range strings.FieldsSeq(".js .json .node .ts /package.json /index.js /index.ts") {
		tries = append(tries, path+ending)
	}
	for _, file := range tries {
		c.addScript(start, file, node)
		if filepath.Base(file) == "package.json" && file != path {
			if main := readManifest(file).Main; main != "" && c.firstVisit(file, "main") {
				c.addJavaScriptFile(start, filepath.Join(path, main))
			}
		} else if fspath.Exists(file) && !isFolder(file) {
			return
		}
	}
}

// packageName drops the path within a package, and the version that npx takes.
func packageName(specifier string) string {
	scope := ""
	if first, rest, _ := strings.Cut(specifier, "/"); strings.HasPrefix(first, "@") {
		scope, specifier = first+"/", rest
	}
	name, _, _ := strings.Cut(specifier, "/")
	name, _, _ = strings.Cut(name, "@")
	return scope + name
}

// addPackage adds each place where Node looks for a package from a folder, and the packages that it depends on.
func (c *Code) addPackage(dir, name string) {
	for ; fspath.Inside(c.project, dir) && name != "" && c.firstVisit(name, dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "node_modules" {
			continue
		}
		folder := filepath.Join(dir, "node_modules", name)
		c.addPath(folder)
		c.addPath(folder + ".js")
		if isFolder(folder) {
			m := readManifest(filepath.Join(folder, "package.json"))
			for _, dependencies := range []map[string]string{m.Dependencies, m.OptionalDependencies, m.PeerDependencies} {
				for dependency := range dependencies {
					c.addPackage(fspath.Real(folder), dependency)
				}
			}
			return
		}
	}
}

// addPackageProgram adds what npx runs. It prefers the project's own package, and takes options for Node from .npmrc.
func (c *Code) addPackageProgram(start Start, specifier string) {
	name := packageName(specifier)
	c.addPackage(start.Dir, name)
	for dir := start.Dir; fspath.Inside(c.project, dir) && dir != "/"; dir = filepath.Dir(dir) {
		c.addPath(filepath.Join(dir, ".npmrc"))
		c.addScript(start, filepath.Join(dir, "node_modules/.bin", filepath.Base(name)), "")
	}
}

type manifest struct {
	Main                                                 string
	Dependencies, OptionalDependencies, PeerDependencies map[string]string
}

func readManifest(path string) (m manifest) {
	_ = json.Unmarshal([]byte(readText(path)), &m) // Node loads nothing through a broken one
	return m
}
