BIN := $(CURDIR)/.venv/bin
BUILD := build/dev
export PATH := $(BIN):$(PATH)

# $(call install,groups): adds dependency groups of pyproject.toml to the environment.
install = $(BIN)/uv pip install --quiet --python $(BIN)/python $(addprefix --group ,$(1))

.PHONY: setup build test test-cpp test-python lint format

setup: .venv/ready

.venv/ready: pyproject.toml
	test -x $(BIN)/uv || { python3 -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(call install,build demo test lint)
	touch $@

# One build tree serves the editable Python package and the C++ tests.
$(BUILD)/ready: .venv/ready
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-build-isolation --editable . \
	  -Cbuild-dir=$(BUILD) -Ccmake.define.RESTRIDE_TESTS=ON -Ccmake.define.RESTRIDE_WERROR=ON \
	  -Cbuild.targets=_core
	touch $@

build: $(BUILD)/ready
	$(BIN)/cmake --build $(BUILD) --target _core
	$(BIN)/cmake --install $(BUILD) --component python \
	  --prefix $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

test: test-cpp test-python lint

test-cpp: $(BUILD)/ready
	$(BIN)/cmake --build $(BUILD)
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure

test-python: build
	$(BIN)/pytest

# Measurements. docs/benchmark.md lists what ARGS may hold.

.PHONY: bench sweep

.venv/bench-ready: .venv/ready
	$(call install,bench)
	touch $@

bench sweep: build .venv/bench-ready
	$(BIN)/cmake --build $(BUILD) --target benchmark_native
	$(BIN)/python -m benchmarks $@ $(ARGS)
