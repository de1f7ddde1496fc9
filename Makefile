export CGO_ENABLED = 0

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/$(if $(filter Darwin,$(shell uname)),Library/Caches,.cache))/locksql
export PATH := $(TOOLS)/lint/bin:$(TOOLS)/vault/bin:$(PATH):/usr/sbin

# SERVERS=local or SERVERS=docker overrides the choice.
SERVERS ?= $(shell docker info >/dev/null 2>&1 && echo docker || echo local)
PACKAGES ?= ./...
# docs/performance.md lists the choices.
PARTS ?= all
ENGINES ?= all

.PHONY: bench build dist test tools check

build:
	go build -trimpath -o bin/ ./cmd/...

dist:
	scripts/dist $(VERSION)

test: check
	go run ./integration/cmd/withservers -servers $(SERVERS) go test -count=1 -timeout 20m $(PACKAGES)

bench: tools
	scripts/install-bench-peers "$(TOOLS)-peers"
	go run ./integration/cmd/withservers -servers $(SERVERS) go test -C integration/bench -timeout 30m -run Speed -parts "$(PARTS)" -engines "$(ENGINES)"

check: tools
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "needs gofmt: $$unformatted"; exit 1; }
	for os in linux darwin; do GOOS=$$os go build ./... && GOOS=$$os go vet ./... || exit 1; done
	golangci-lint run --allow-parallel-runners ./...

tools:
	scripts/install-test-tools $(SERVERS) "$(TOOLS)"
