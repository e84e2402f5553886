package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// passedVariables are known to say how to build and test, and to hold no secret. No list of
// secret names could be whole, so a confined command gets only these and the ones that the settings add.
var passedVariables = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(strings.Fields(`
		PATH PWD USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_\w+ CI NO_COLOR FORCE_COLOR COLUMNS XDG_CACHE_HOME SOURCE_DATE_EPOCH
		CC CXX AR (C|CXX|CPP|LD|MAKE)FLAGS CPATH (LD_)?LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH SDKROOT DEVELOPER_DIR
		GO(ROOT|PATH|BIN|CACHE|MODCACHE|FLAGS|OS|ARCH|WORK|TOOLCHAIN|EXPERIMENT|DEBUG|MAXPROCS|PROXY|SUMDB|NOSUMDB|PRIVATE) CGO_\w+
		CARGO_(HOME|TARGET_DIR|INCREMENTAL|BUILD_\w+|TERM_\w+|NET_OFFLINE) RUSTUP_(HOME|TOOLCHAIN|AUTO_INSTALL)
		RUST(FLAGS|DOCFLAGS|_BACKTRACE|_LOG)
		NODE_(ENV|OPTIONS|PATH|EXTRA_CA_CERTS) NVM_(DIR|BIN) VOLTA_HOME PNPM_HOME COREPACK_(HOME|ENABLE_\w+) npm_config_(cache|registry)
		PYTHON(PATH|HOME|UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|WARNINGS|UTF8) PYENV_(ROOT|VERSION) VIRTUAL_ENV CONDA_(PREFIX|DEFAULT_ENV)
		PIP_(INDEX_URL|CERT|DISABLE_PIP_VERSION_CHECK) UV_(CACHE_DIR|PYTHON|OFFLINE) SSL_CERT_(FILE|DIR) (CURL|REQUESTS)_CA_BUNDLE
		JAVA_HOME GRADLE_USER_HOME DOTNET_ROOT GEM_(HOME|PATH) RBENV_(ROOT|VERSION) ASDF_(DIR|DATA_DIR) PERL5LIB
		GIT_(TERMINAL_PROMPT|EDITOR|OPTIONAL_LOCKS)`), "|") + `)$`)
})

var secretText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)://[^/\s]+@|(token|secret|password|credentials?|[_-]key|auth\w*)["']?\s*[=:]`)
})

// mentionsSecret finds a password in an address, or a setting such as token = "…".
func mentionsSecret(text string) bool { return secretText().MatchString(text) }

func (m *machine) environment(given []string, g *guard) (env []string) {
	for _, entry := range given {
		name, value, _ := strings.Cut(entry, "=")
		if passedVariables().MatchString(name) && !mentionsSecret(value) || slices.Contains(m.snapshot.GetSandbox().GetEnv(), name) {
			env = append(env, entry)
		}
	}
	env = append(env,
		"HOME="+m.layout().home, "SKEIN_SANDBOX=1",
		// The user's git settings are not shown, and the repository may be mounted apart from the project.
		"GIT_DISCOVERY_ACROSS_FILESYSTEM=1", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*",
		"npm_config_update_notifier=false",
	)
	if !g.profile.Writable {
		// Checkers that would only have kept notes in the project are not worth a request for approval.
		env = append(env, "PYTHONDONTWRITEBYTECODE=1", "PYTEST_ADDOPTS=-p no:cacheprovider", "RUFF_NO_CACHE=true",
			"MYPY_CACHE_DIR=/dev/null", "CARGO_CACHE_RUSTC_INFO=0")
	}
	if g.historyWithheld {
		env = append(env, "GOFLAGS="+strings.TrimSpace(variable(env, "GOFLAGS")+" -buildvcs=false"))
	}
	return env
}
