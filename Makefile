# End-to-end tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 4

.PHONY: test lint demo bench crds

test:
	cargo test --locked --no-fail-fast

lint:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings

crds:
	UPDATE_CRDS=1 cargo test --locked --lib the_files_in_crds_are_current

demo:
	cargo build --locked --bin fairq --bin demo
	cargo run --locked --quiet --bin demo

# make bench ARGS="like gangs --scale 0.1"; ARGS=--help lists the rest.
bench:
	cargo build --locked --release --bin fairq --bin bench
	cargo run --locked --release --quiet --bin bench -- $(ARGS)

# ONLY="churn day" runs just those.
.PHONY: bench-engine
bench-engine:
	cargo build --locked --release --bin fairq
	cargo bench --locked --package fairq-engine --bench engine -- $(ONLY)
