.DEFAULT_GOAL := help

PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
MODULES := proto pkg examples $(wildcard services/*) cmd/skein test
PACKAGES := $(MODULES:%=./%/...)
TOOLS   := $(CURDIR)/.cache/tools
GOBUILD := go build -ldflags '-s -w -X main.version=$(VERSION)'

export CGO_ENABLED := 0
export PATH := $(TOOLS):$(PATH)

.PHONY: help build install test lint generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/skein
	$(GOBUILD) -o bin/skein ./cmd/skein

install: build ## Copy it to $PREFIX/bin (default: ~/.local/bin)
	install -d '$(PREFIX)/bin'
	install bin/skein '$(PREFIX)/bin/skein'

test: ## Run the tests that need only Go and Node
	go test $(PACKAGES)

lint: $(TOOLS)/buf $(TOOLS)/golangci-lint ## Run the linters
	buf lint
	golangci-lint run $(PACKAGES)

generate: $(TOOLS)/buf ## Regenerate code from the contracts
	buf generate

$(TOOLS)/buf: tools/go.mod
	GOWORK=off GOBIN=$(TOOLS) go -C tools install tool
	@touch $@

$(TOOLS)/golangci-lint: tools/lint/go.mod
	GOWORK=off GOBIN=$(TOOLS) go -C tools/lint install tool
	@touch $@
