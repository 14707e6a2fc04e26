# Every recipe runs with the tools and the shared build folder that scripts/with-tools sets up.
WITH := scripts/with-tools
DEMO := $(WITH) sh -c 'exec "$$CARGO_TARGET_DIR/debug/brine" demo $(if $(KEEP),--keep)'

.PHONY: demo test integrations stock-minions lint build bench versus campaign package

## Three masters and five agents apply examples/, lose their leader, and gain two sites. KEEP=1 leaves them running.
demo: build
	$(DEMO)

build:
	$(WITH) cargo build --locked

test: lint
	$(WITH) --tests cargo test --locked --workspace
	$(WITH) --tests scripts/conformance
	$(DEMO) > /dev/null

## The bridge, Docker and dig against real servers. It installs PostgreSQL, LVM, Docker, a registry and dnsmasq.
integrations: build
	$(WITH) --integrations scripts/conformance tests/conformance/integrations

## The fleet's cases with Salt's own minions, on both transports and two releases.
stock-minions: build
	$(WITH) --tests scripts/stock-minions

lint:
	$(WITH) --tests cargo fmt --all --check
	$(WITH) --tests cargo clippy --locked --workspace --all-targets -- -D warnings
	$(WITH) --tests cargo fmt --manifest-path fuzz/Cargo.toml --check
	$(WITH) --tests cargo clippy --manifest-path fuzz/Cargo.toml --all-targets -- -D warnings
	$(WITH) --tests ruff check --no-cache . tests/conformance/run benches/versus
	$(WITH) --tests mypy tests/conformance/run tests/harness tests/formulas
	$(WITH) --tests mypy tests/differential tests/dashboard cli/testdata
	$(WITH) --tests mypy benches/versus tests/harness
	$(WITH) --tests mypy --strict modules/python packaging/licences.py
	$(WITH) --tests packaging/licences.py check

## Debian and RPM packages of a release build, in dist/.
package:
	$(WITH) cargo build --locked --release
	$(WITH) --packages sh -c 'packaging/build "$$CARGO_TARGET_DIR/release" dist'

bench:
	$(WITH) cargo bench --locked --bench trees --bench failover --bench sites --bench roll

## The same work on Salt 3008.4 and on Brine, as a table.
versus:
	$(WITH) cargo build --locked --release
	$(WITH) --tests sh -c '"$$CARGO_TARGET_DIR/release/brine" links "$$CARGO_TARGET_DIR/links" > /dev/null && \
		benches/versus --salt "$$BRINE_SALT_VENV/bin" --brine "$$CARGO_TARGET_DIR/links"'

## An hour of faults on one site and on three tiers. Run it as root. OLD_BIN=DIR adds upgrades from that release.
campaign:
	$(WITH) --tests cargo run --locked --release -- chaos run mixed tiers --seed 1 --runs 100 --at-least 60m \
		--jobs $(or $(JOBS),2) $(if $(OLD_BIN),--old-bin $(OLD_BIN))
