.DEFAULT_GOAL := help

PREFIX    ?= $(HOME)/.local
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
FUZZTIME  ?= 2m
FUZZ      ?= .

MODULES  := . proto
PACKAGES := ./... ./proto/...
# All but the black-box tests, which run the binary.
UNITS    := ./cmd/... ./internal/... ./pkg/... ./services/...
TOOLS    := $(CURDIR)/.cache/tools
WEB      := services/gateway/web
GOBUILD  := go build -ldflags '-s -w -X main.version=$(VERSION)'
# The black-box tests run a binary, which the go command's test cache cannot see.
GOTEST   := SKEIN_BIN='$(CURDIR)/bin/skein' go test -count=1 -timeout 30m

export CGO_ENABLED := 0
export PATH := $(TOOLS):$(PATH)

.PHONY: help build install demo test-fast test test-all test-race test-live fuzz lint generate baseline tidy bench dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

build: .cache/web-built ## Build bin/skein, with the web shell inside
	$(GOBUILD) -o bin/skein ./cmd/skein

install: build ## Copy it to $PREFIX/bin (default: ~/.local/bin)
	install -d '$(PREFIX)/bin'
	install bin/skein '$(PREFIX)/bin/skein'

demo: build ## Audit this repository, with your model or a scripted one, and then again with reuse
	bin/skein run examples/audit.js --demo --args '{"maxFiles": 7}' >/dev/null
	@printf '\nOnce more, with --reuse. No file has changed, so there is next to nothing to pay for.\n\n'
	bin/skein run examples/audit.js --demo --args '{"maxFiles": 7}' --reuse

test-fast: ## Run the packages' own tests: no Node, no web shell, and only what changed
	go test $(UNITS)

test: build test/node/node_modules ## Run the tests that need only Go and Node
	$(GOTEST) $(PACKAGES)
	@go test -count=1 -v ./pkg/sandbox -run ThisMachineHasASandbox | grep -o "the sandbox's tests are left out.*" || true
	npm --prefix $(WEB) test

test-all: build test/executors/programs/node_modules ## Run the tests that need more: Node 22, Chromium, PostgreSQL, Temporal, docker-compose, actionlint, ShellCheck, Python, Rust, a release build
	npm --prefix $(WEB) run e2e
	$(GOTEST) -p 1 -tags full $$(git grep -l '^//go:build full' -- '*_test.go' | xargs -n 1 dirname | sort -u | sed 's|^|./|')

test-race: ## Run the fast tests under the race detector (needs a C compiler)
	CGO_ENABLED=1 go test -race -timeout 30m $(UNITS)

test-live: build ## Try a text agent, a tool call and a structured answer on the model that OPENAI_* names
	$(GOTEST) -v -tags live ./test/live

# The go command fuzzes one target at a time. A failing input is saved under testdata/fuzz, where it becomes a test.
fuzz: ## Fuzz each parser for $FUZZTIME (default: 2m); $FUZZ picks targets by package or name
	@failed=; for found in $$(git grep -oE '^func Fuzz[[:alnum:]_]+' -- '*_test.go' | sed 's|/[^/]*:func |:|' | grep -E '$(FUZZ)'); do \
	  echo "$$found"; \
	  go test "./$${found%:*}" -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime '$(FUZZTIME)' -fuzzminimizetime 200x || failed="$$failed $$found"; \
	done; [ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

lint: $(TOOLS)/buf $(TOOLS)/golangci-lint $(WEB)/node_modules test/node/node_modules ## Run buf, golangci-lint, ESLint and tsc
	buf lint
	buf breaking --against proto/released.binpb
	golangci-lint run --allow-serial-runners --build-tags full,live,record $(PACKAGES)
	npm --prefix $(WEB) run lint
	npm --prefix test/node run lint

generate: $(TOOLS)/buf $(WEB)/node_modules ## Regenerate Go, OpenAPI and TypeScript from the contracts, and the manual's tables from the code
	buf generate
	npm --prefix $(WEB) run generate
	go run ./cmd/skein/internal/docgen

baseline: $(TOOLS)/buf ## At a release, record the contracts that later ones must stay compatible with
	buf build --exclude-source-info -o proto/released.binpb

tidy: ## Tidy every module
	for module in $(MODULES); do GOWORK=off go -C $$module mod tidy || exit; done

bench: build ## Measure Skein, and the peers that are installed (docs/performance.md)
	SKEIN_BIN='$(CURDIR)/bin/skein' go run ./test/bench

dist: .cache/web-built ## Build the release archives and their checksums in dist/
	mkdir -p '$(DIST)'
	set -e; for platform in $(PLATFORMS); do \
	  name="skein_$(VERSION)_$${platform%/*}_$${platform#*/}"; \
	  GOOS=$${platform%/*} GOARCH=$${platform#*/} $(GOBUILD) -trimpath -o "$(DIST)/$$name/skein" ./cmd/skein; \
	  mkdir -p "$(DIST)/$$name/examples"; \
	  cp -R LICENSE README.md CHANGELOG.md docs "$(DIST)/$$name/"; \
	  cp examples/*.js "$(DIST)/$$name/examples/"; \
	  tar -C '$(DIST)' -czf "$(DIST)/$$name.tar.gz" "$$name"; \
	  rm -r "$(DIST)/$$name"; \
	done
	cd '$(DIST)' && shasum -a 256 skein_$(VERSION)_*.tar.gz > SHA256SUMS

clean: ## Remove what was built
	rm -rf bin dist .cache/test .cache/web-built

.cache/web-built: $(WEB)/node_modules $(shell find $(WEB)/src $(WEB)/public) $(WEB)/index.html $(WEB)/vite.config.ts
	npm --prefix $(WEB) run build
	@mkdir -p .cache && touch $@

test/executors/programs/node_modules: export npm_config_ignore_scripts = true

%/node_modules: %/package-lock.json
	npm --prefix $* ci --no-audit --no-fund
	@touch $@

$(TOOLS)/buf: tools/go.mod
	GOWORK=off GOBIN='$(TOOLS)' go -C tools install tool
	@touch $@

$(TOOLS)/golangci-lint: tools/lint/go.mod
	GOWORK=off GOBIN='$(TOOLS)' go -C tools/lint install tool
	@touch $@
