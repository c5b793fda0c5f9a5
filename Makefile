# Building and testing need only Go. The web targets need Node.js 20 or newer.
BROWSER := adapters/webui/browser
BASELINE = cmd/internal/compattest/testdata/release-$(RELEASE)
GOLANGCI_LINT ?= golangci-lint
GORELEASER ?= goreleaser
STEADY ?= 20m
FLEET ?= 10000
# The race detector needs a C compiler; without one the tests run unraced. It cannot see
# the memory of SQLite's translated C, which it would only make slow to build and to run.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race -gcflags=modernc.org/sqlite/lib=-race=false)
# The version is the commit's tag, or else its time and hash. Both are empty outside a clone.
VERSION = $(shell exec 2>/dev/null; git describe --tags --exact-match --match 'v[0-9]*' --dirty || \
	TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h)
COMMIT = $(shell git describe --always --abbrev=12 --exclude '*' --dirty 2>/dev/null)
CLI := github.com/appproxy-discovery/rollcall/cmd/rollcall/internal/cli
STAMP = -X $(CLI).linkedVersion=$(VERSION) -X $(CLI).linkedCommit=$(COMMIT)

.PHONY: build release dev test lint generate web web-test chaos steady soak detect bench bench-release baseline

build: ## Build ./rollcall
	CGO_ENABLED=0 go build -ldflags '$(STAMP)' ./cmd/rollcall

# Only a snapshot needs neither a tag nor a remote, and it publishes nothing.
release: ## Build archives and deb packages in bin/release, with GoReleaser 2 (from PATH); see docs/deploy
	@test -n "$(VERSION)" || { echo "A release takes its version from git: build it in a clone." >&2; exit 2; }
	VERSION='$(VERSION)' STAMP='$(STAMP)' $(GORELEASER) release --snapshot --clean --timeout 60m

dev: ## Run a coordinator with embedded etcd, SQLite and demo workers
	CGO_ENABLED=0 go run ./cmd/rollcall dev

test: ## Run the Go tests, on every server that is installed
	@skipped=$$(mktemp); \
	SKIP_LOG=$$skipped go test $(RACE) -count=1 -timeout 20m ./...; status=$$?; \
	sort -u $$skipped; rm -f $$skipped; exit $$status

lint: ## Vet and lint the Go code, tests included
	go vet $(RACE) ./...
	CGO_ENABLED=0 $(GOLANGCI_LINT) run --allow-serial-runners

generate: ## Regenerate the GraphQL server and the Go client from graph/schema
	CGO_ENABLED=0 go tool gqlgen generate
	CGO_ENABLED=0 go tool genqlient cmd/internal/client/genqlient.yaml

$(BROWSER)/node_modules: $(BROWSER)/package-lock.json
	cd $(BROWSER) && npm ci --prefer-offline --no-audit --no-fund
	@touch $@

web: $(BROWSER)/node_modules ## Regenerate the browser's types, type-check, and rebuild the committed bundle
	cd $(BROWSER) && npm run generate && npm run typecheck && npm run build

web-test: build $(BROWSER)/node_modules ## Test the pages in Chromium, and their main paths in Firefox
	cd $(BROWSER) && export BINARY=$(CURDIR)/rollcall && npm test && npm run test:firefox

bench: ## Measure beside Kubernetes and Consul (from PATH) and the floor, up to FLEET workers (10000 or 100000); see docs/performance.md
	NO_SKIP=1 CGO_ENABLED=0 go test ./cmd/internal/bench -run '^$$' -bench SideBySide -benchtime 1x -timeout 60m -max-fleet $(FLEET)

bench-release: ## Measure beside the last release's binary; see docs/performance.md
	CGO_ENABLED=0 go test ./cmd/internal/bench -run '^$$' -bench BesideTheLastRelease -benchtime 1x -timeout 60m

detect: ## Time each kind of death beside Consul and Kubernetes (from PATH), and measure what that costs; needs root
	NO_SKIP=1 CGO_ENABLED=0 go test ./cmd/internal/detect -run '^$$' -bench . -benchtime 1x -timeout 20m

chaos: ## Break registries, database, network and coordinators, with short timings and with the defaults; needs root; see docs/operations.md
	NO_SKIP=1 go test ./cmd/internal/chaos -count=1 -timeout 20m -v -run Guarantees -full
	NO_SKIP=1 go test ./cmd/internal/chaos -count=1 -timeout 30m -v -run Guarantees -defaults

steady: ## Watch 200 workers on a busy machine for STEADY (20m), and fail on a false LOST; needs root
	NO_SKIP=1 go test ./cmd/internal/chaos -count=1 -timeout 0 -v -run BusyMachine -steady $(STEADY)

soak: ## Churn for ten minutes, and fail unless goroutines and memory stay flat
	NO_SKIP=1 go test ./cmd/internal/chaos -count=1 -timeout 30m -v -run Leaks -soak 10m

baseline: ## Record this commit as release-$(RELEASE), which every later one must keep working
	@test -n "$(RELEASE)" || { echo "Name the release: make baseline RELEASE=2" >&2; exit 2; }
	@test -z "$$(git status --porcelain)" || { echo "Commit your changes first: a baseline describes one commit." >&2; exit 2; }
	mkdir $(BASELINE)
	git archive -9 --output $(BASELINE)/source.zip HEAD -- . \
		':!*_test.go' ':!*/testdata/*' ':!docs' ':!$(BROWSER)' ':!adapters/webui/dist/*/*' ':!adapters/adaptertest' ':!cmd/internal/*test/*' ':!cmd/internal/harness'
	NO_SKIP=1 go test ./cmd/internal/compattest ./cmd/rollcall -count=1 -run 'OnlyGrow' -record release-$(RELEASE) || { rm -r $(BASELINE); exit 1; }
