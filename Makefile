# The scripts in hack/ do the work; each opens with its own usage.
.PHONY: help demo test bench soak lint build image generate tools down
.NOTPARALLEL:

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

demo: ## Start a local cluster, and watch a lifecycle, a rollout and a failover
	@hack/cluster up
	@hack/build image
	@hack/demo

test: tools lint ## Run the linters, then the unit, local and cluster tests
	@hack/with-tools cargo test --locked --lib --test local
	@hack/build image
	@hack/test

bench: ## Measure speed and memory beside the peers; ROWS="handoff memory" for some
	@hack/build image
	@hack/bench $(ROWS)

soak: tools ## Run the long simulation, the slow cluster tests, upgrades and rollbacks, then 20 minutes of faults
	@hack/plant-bugs
	@hack/soak-simulation
	@hack/tools bench
	@hack/with-tools cargo test --locked --test local -- --ignored
	@hack/build image
	@TEST_THREADS=1 hack/test --ignored --skip upgrade::
	@hack/soak-upgrade
	@hack/chaos

lint: ## Check formatting and run the linters
	@hack/lint

build: ## Build static release programs in dist/bin/
	@hack/build

image: ## Build dist/image.tar with no Docker engine; PROFILE=dev is quicker
	@hack/build image

generate: ## Regenerate the CRDs and what derives from them
	@hack/generate

tools: ## Install what the tests need into .tools/
	@hack/tools test

down: ## Take the local cluster down
	@hack/cluster down
