package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// systemPaths lists the system's programs, and the parts of /etc that they need. The rest of /etc holds services' keys.
func systemPaths() []string {
	return strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /opt/homebrew /home/linuxbrew/.linuxbrew
		/System/Library /Library/Developer /Library/Frameworks /Library/Java /Library/Apple /Applications/Xcode*.app
		/private/var/db/timezone /private/var/db/dyld /private/var/select
		/etc/alternatives /etc/ld.so.cache /etc/ld-musl* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/localtime
		/etc/os-release /etc/services /etc/protocols /etc/mime.types /etc/fonts /etc/java* /etc/maven/m2.conf /etc/maven/logging/* /etc/php
		/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/pki/tls/certs
		/etc/ca-certificates/extracted /etc/crypto-policies`)
}

// homeToolchains are where version managers and installers put programs.
const homeToolchains = `.rustup .pyenv .rbenv .nodenv .goenv .nvm .volta .fnm .asdf .sdkman/candidates .ghcup .opam .bun/bin .deno/bin sdk
	.local/lib .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/python .local/share/uv/tools .local/share/mise .local/share/fnm
	.local/share/virtualenvs .local/share/gem/ruby .gem/ruby .virtualenvs .config/git/ignore .config/git/attributes`

// toolchainVariables name a toolchain's folder.
const toolchainVariables = "GOROOT JAVA_HOME RUSTUP_HOME PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR " +
	"VIRTUAL_ENV CONDA_PREFIX DOTNET_ROOT"

// homeSettings choose a toolchain's version or its registry. Each is shown only if it holds no credential.
const homeSettings = ".cargo/config.toml .config/go/env .tool-versions .config/mise/config.toml"

func (l *layout) inHome(name string) string {
	if l.home == "" {
		return ""
	}
	return filepath.Join(l.home, name)
}

// folder gives the place that a variable names, or else its default.
func (l *layout) folder(name, byDefault string) string {
	return cmp.Or(variable(l.env, name), byDefault)
}

func (l *layout) addToolchains() {
	for name := range strings.FieldsSeq(homeToolchains) {
		l.show(l.inHome(name), readOnly)
	}
	for name := range strings.FieldsSeq(toolchainVariables) {
		l.show(variable(l.env, name), readOnly)
	}
	for name := range strings.FieldsSeq(homeSettings) {
		if text, err := os.ReadFile(l.inHome(name)); err == nil && !mentionsSecret(string(text)) {
			l.show(l.inHome(name), readOnly)
		}
	}
	for _, dir := range filepath.SplitList(variable(l.env, "PATH")) {
		if l.mayShow(dir) {
			l.show(dir, readOnly)
			l.addInstallation(filepath.Dir(fspath.Real(dir)), filepath.Base(dir))
		}
	}
}

// addInstallation shows what the programs in a folder of PATH need from beside it. That is not
// simply all of it: the folder may be the bin of another project.
func (l *layout) addInstallation(prefix, programs string) {
	has := func(name string) bool { return fspath.Exists(filepath.Join(prefix, name)) }
	switch {
	case prefix == l.home, prefix == l.inHome(".local"):
	case programs == "shims", slices.ContainsFunc([]string{"pkg/tool", "jmods", "lib/modules", "conda-meta", "pyvenv.cfg"}, has):
		l.show(prefix, readOnly) // a version manager, Go, a JDK, or an environment of Python's
	case programs == "bin" && !has(".git"):
		for name := range strings.FieldsSeq("lib lib64 libexec include share") {
			l.show(filepath.Join(prefix, name), readOnly)
		}
	}
}

func (l *layout) addCaches() {
	caches := l.folder("XDG_CACHE_HOME", l.inHome(".cache"))
	cargo, npm := l.folder("CARGO_HOME", l.inHome(".cargo")), l.folder("npm_config_cache", l.inHome(".npm"))
	gradle := l.folder("GRADLE_USER_HOME", l.inHome(".gradle"))
	goPath, _, _ := strings.Cut(l.folder("GOPATH", l.inHome("go")), ":")
	// Programs keep locks and logs in these, beside credentials that must not be shown.
	for _, folder := range []string{caches, cargo, npm, gradle, below(goPath, "pkg"), l.inHome(".m2")} {
		isUsed := folder == caches || folder == npm || folder == below(goPath, "pkg") || fspath.Exists(folder)
		if isUsed && l.mayShow(folder) {
			l.view[fspath.Real(folder)] = mount{kind: private}
		}
	}

	packages := []string{
		l.folder("GOMODCACHE", below(goPath, "pkg/mod")), below(cargo, "registry"), below(cargo, "git"), below(npm, "_npx"),
		below(gradle, "caches"), below(gradle, "wrapper"), l.inHome(".m2/repository"), l.inHome(".m2/wrapper"), l.inHome(".nuget/packages"),
		l.inHome(".local/share/pnpm"), l.inHome(".yarn/berry/cache"), l.inHome(".bun/install"),
	}
	for name := range strings.FieldsSeq("node/corepack ms-playwright puppeteer Cypress pypoetry/virtualenvs deno") {
		packages = append(packages, below(caches, name))
	}
	builds := []string{l.folder("GOCACHE", below(caches, "go-build")), below(npm, "_cacache"),
		l.folder("UV_CACHE_DIR", below(caches, "uv"))}
	for name := range strings.FieldsSeq("pip yarn pre-commit golangci-lint ccache composer") {
		builds = append(builds, below(caches, name))
	}
	for _, folder := range slices.Concat(packages, builds) {
		l.show(folder, overlay)
	}
	for _, folder := range builds {
		if !l.mayShow(folder) {
			continue
		}
		real := fspath.Real(folder)
		l.needsWriting[real] = true
		if _, m := l.view.at(real); m.kind == empty && !fspath.Exists(real) {
			l.view[real] = mount{kind: private} // a variable names it, and nothing has made it yet
		}
	}
}

// below is filepath.Join for a folder that may be unknown.
func below(folder, name string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, name)
}

// withoutOverlays stands in for overlays where there are none: packages are read-only, and a build cache starts empty.
func (l *layout) withoutOverlays(v view) {
	for path, m := range v {
		if m.kind == overlay && l.needsWriting[path] {
			v[path] = mount{kind: private}
		} else if m.kind == overlay {
			v[path] = mount{readOnly, path}
		}
	}
}
