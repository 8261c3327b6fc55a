# End-to-end tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 4

.PHONY: test lint crds

test:
	cargo test --locked --no-fail-fast

lint:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings

crds:
	UPDATE_CRDS=1 cargo test --locked --lib the_files_in_crds_are_current
