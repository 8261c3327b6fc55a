# End-to-end tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 4

.PHONY: test lint

test:
	cargo test --locked --no-fail-fast

lint:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
