# docs/development.md says what each target needs.
.PHONY: build test race lint test-live test-builds bench soak dist

# The packages in which goroutines meet.
CONCURRENT = ./internal/link/... ./internal/runner/broker ./internal/hub/store/... ./internal/hub/agent \
	./internal/hub/intake ./internal/hub/jobs ./internal/hub/outbox ./internal/hub/runners

build:
	CGO_ENABLED=0 go build -o earshot ./cmd/earshot

test:
	go test ./...

# lint vets everything, and vetting again would analyse every dependency anew.
race:
	go test -race -vet=off $(CONCURRENT)
	EARSHOT_TEST_RACE=1 go test -count=1 -run 'Story|SlowCall|Stop|Events' ./e2e/agents

lint:
	go vet ./...
	golangci-lint run ./...
	npm run --silent check --prefix e2e/mcp
	e2e/mcp/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --target es2022 \
		--lib es2022,dom,dom.iterable internal/hub/console/static/console.js

test-live:
	@test -n "$$EARSHOT_LIVE_URL" || { echo "Set EARSHOT_LIVE_URL and EARSHOT_LIVE_MODEL; see docs/development.md." >&2; exit 2; }
	go test -count=1 -timeout 2h -v ./e2e/live

test-builds:
	EARSHOT_TEST_BUILDS=1 go test -count=1 -timeout 2h -v -run Real ./internal/runner/toolchain ./e2e/builds

bench:
	go test -run '^$$' -bench . -benchtime 1x -timeout 2h -v ./bench

soak:
	EARSHOT_SOAK_KILLS=$${EARSHOT_SOAK_KILLS:-1000} go test -count=1 -timeout 2h -v -run TestSoak ./e2e/soak

dist:
	scripts/dist.sh
