# Each target sets up what it needs. PYTHON=... picks the interpreter for .venv.
PYTHON ?= $(shell scripts/find-python.sh)
VENV := .venv
BIN := $(VENV)/bin
SHOP := build/shop
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
export PATH := $(PATH):$(CURDIR)/.tools/env/bin

.PHONY: demo install test kubernetes soak soak-cluster lab bench lint docs programs constraints

demo: install
	@$(BIN)/wakeline demo

install: $(VENV)/package-installed

test: $(VENV)/dev-installed programs
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# The Kubernetes tests against kube-apiserver in place of the stand-in, and the chart's with Helm.
kubernetes: $(VENV)/dev-installed
	@scripts/install-programs.sh etcd-server
	@scripts/install-kubernetes.sh
	PATH="$(CURDIR)/.tools/kubernetes/bin:$$PATH" WAKELINE_TEST_KUBERNETES=real \
		$(BIN)/pytest --timeout 900 tests/connectors/kubernetes $(ARGS)

soak: $(VENV)/dev-installed programs
	$(BIN)/python -m tests.soak $(ARGS)

soak-cluster: $(VENV)/dev-installed programs
	$(BIN)/pytest tests/soak/cluster.py $(ARGS)

lab: $(VENV)/dev-installed $(SHOP)/installed programs
	$(BIN)/python -m lab $(ARGS)

# BENCH="service otlp" picks some.
BENCH ?= $(filter-out rig,$(basename $(notdir $(wildcard benchmarks/*.py))))
bench: $(VENV)/dev-installed programs
	@for name in $(BENCH); do echo "== $$name"; $(BIN)/python benchmarks/$$name.py || exit; done

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev-installed
	$(BIN)/python scripts/generate_docs.py

programs:
	@scripts/install-programs.sh

# Pins the newest releases. Run it on the oldest supported Python, whose pins suit the newer ones.
constraints:
	rm -rf build/pins
	$(PYTHON) -m venv build/pins
	build/pins/bin/python -m pip install --quiet --no-compile --editable '.[dev]'
	build/pins/bin/python -m pip freeze --exclude-editable > build/pins/constraints.txt
	mv build/pins/constraints.txt constraints.txt
	rm -rf build/pins

$(BIN)/pip:
	@test -n "$(PYTHON)"
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/package-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -c constraints.txt --editable .
	@touch $@

$(VENV)/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -c constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/package-installed

# The lab's shop has its own environment: its instrumentation needs an older opentelemetry-proto.
$(SHOP)/installed: lab/shop/requirements.txt lab/shop/constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv --clear $(SHOP)
	$(SHOP)/bin/python -m pip install --quiet --disable-pip-version-check -r $< -c lab/shop/constraints.txt
	@touch $@
