BIN := $(CURDIR)/.venv/bin
BUILD := build/dev
export PATH := $(BIN):$(PATH)
# Several tests import PyTorch in a new process, which would compile its source anew each time.
unexport PYTHONDONTWRITEBYTECODE

# $(call install,groups): adds dependency groups of pyproject.toml to the environment.
install = $(BIN)/uv pip install --quiet --python $(BIN)/python $(addprefix --group ,$(1))

.PHONY: setup build build-cpp test test-cpp test-python lint lint-cpp lint-python format

# Set-up. It needs root only if a Debian package is missing.

setup: build-cpp build .venv/test-ready

.venv/ready: pyproject.toml
	scripts/need-packages g++ git python3-dev python3-venv
	test -x $(BIN)/uv || { python3 -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(call install,build demo)
	touch $@

# PyTorch and the linters are large, and the demo needs neither.
.venv/test-ready: .venv/ready
	scripts/need-packages libgtest-dev libbenchmark-dev libeigen3-dev pkgconf
	$(call install,test lint)
	touch $@

# One build tree serves the editable Python package and the C++ tests.
$(BUILD)/ready: .venv/ready
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-build-isolation --editable . \
	  -Cbuild-dir=$(BUILD) -Ccmake.define.RESTRIDE_WERROR=ON -Cbuild.targets=_core
	touch $@

# The tests join it later, so that the package alone needs no GoogleTest.
$(BUILD)/tests-ready: $(BUILD)/ready .venv/test-ready
	$(BIN)/cmake -S . -B $(BUILD) -DRESTRIDE_TESTS=ON
	touch $@

build: $(BUILD)/ready
	$(BIN)/cmake --build $(BUILD) --target _core
	$(BIN)/cmake --install $(BUILD) --component python \
	  --prefix $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

build-cpp: $(BUILD)/tests-ready
	$(BIN)/cmake --build $(BUILD)

.PHONY: demo

demo: build
	$(BIN)/python examples/demo.py build/demo.png

# The quick checks.

CTEST = $(BIN)/ctest --output-on-failure --no-tests=error --parallel $(shell nproc)

test: test-cpp test-python lint

test-cpp: build-cpp
	$(CTEST) --test-dir $(BUILD) --label-exclude slow

test-python: build .venv/test-ready
	$(BIN)/pytest

CPP_FILES = $(wildcard \
  $(shell git ls-files --cached --others --exclude-standard '*.h' '*.cpp' '*.cu' '*.cuh'))

lint: lint-python lint-cpp

lint-cpp: $(BUILD)/tests-ready
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	@$(BIN)/python scripts/check_includes.py $(CPP_FILES)
	$(BIN)/cmake --build $(BUILD) --target build.ninja
	@$(BIN)/python scripts/tidy.py $(BUILD) $(CPP_FILES)

lint-python: .venv/test-ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: .venv/test-ready
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

# The slow checks. Each installs the Debian packages that only it needs.

SLOW_CHECKS := test-slow test-asan test-asan-python test-tsan test-aarch64 test-clang test-cmake-package test-pip
SLOW_CHECKS += test-libraries ascend-check
.PHONY: test-all $(SLOW_CHECKS) fuzz fuzz-chains fuzz-programs bench-cpp

# $(call configure,name,options): makes the build tree build/name, with tests and without Python.
configure = $(BIN)/cmake -S . -B build/$(1) -G Ninja --log-level=WARNING -DRESTRIDE_TESTS=ON $(2)

# $(call sanitize,list): the options for a build with those sanitizers.
sanitizer_flags = -O1 -g1 -fno-sanitize-recover=all $(addprefix -fsanitize=,$(1))
sanitize = -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$(call sanitizer_flags,$(1))"
ASAN := address undefined float-cast-overflow

test-all: test $(SLOW_CHECKS)

test-slow: build-cpp build
	$(CTEST) --test-dir $(BUILD) --label-regex slow
	$(BIN)/pytest -m slow

test-libraries: build .venv/test-ready
	$(call install,test libraries)
	$(BIN)/python tests/python/fuse_libraries.py $(ARGS)

test-asan: .venv/test-ready
	$(call configure,asan,$(call sanitize,$(ASAN)))
	$(BIN)/cmake --build build/asan
	$(CTEST) --test-dir build/asan --label-exclude slow

# The fuzzer and the operators' tests, on a sanitized extension in an environment of its own.
ASAN_VENV := build/asan-venv
ASAN_PYTHON = ASAN_OPTIONS=detect_leaks=0 \
  LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
  $(ASAN_VENV)/bin/python
ASAN_CHAINS := 20000

test-asan-python: .venv/ready
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(ASAN_VENV)
	$(BIN)/uv pip install --quiet --python $(ASAN_VENV) --group build pytest hypothesis ml_dtypes
	CXX=g++ CXXFLAGS="$(call sanitizer_flags,$(ASAN))" \
	  $(BIN)/uv pip install --quiet --python $(ASAN_VENV) --no-build-isolation --reinstall-package \
	  restride . -Cbuild-dir=build/asan-python -Ccmake.build-type=None -Cbuild.targets=_core
	$(ASAN_PYTHON) -m pytest --capture=sys tests/python/test_operators.py tests/python/test_in_place.py
	$(ASAN_PYTHON) tests/python/fuzz_chains.py --count $(ASAN_CHAINS)

test-tsan: .venv/test-ready
	$(call configure,tsan,$(call sanitize,thread))
	$(BIN)/cmake --build build/tsan --target restride_tests
	$(CTEST) --test-dir build/tsan --tests-regex '^concurrency$$'

AARCH64 := --toolchain $(CURDIR)/cmake/aarch64-linux-gnu.cmake
AARCH64_GTEST := $(CURDIR)/build/aarch64-gtest

test-aarch64: .venv/ready
	scripts/need-packages g++-aarch64-linux-gnu qemu-user googletest
	$(BIN)/cmake -S /usr/src/googletest -B $(AARCH64_GTEST) -G Ninja --log-level=WARNING \
	  $(AARCH64) -DBUILD_GMOCK=OFF --install-prefix $(AARCH64_GTEST)/prefix
	$(BIN)/cmake --build $(AARCH64_GTEST) --target install >/dev/null
	$(call configure,aarch64,$(AARCH64) -DRESTRIDE_WERROR=ON \
	  -DCMAKE_PREFIX_PATH=$(AARCH64_GTEST)/prefix)
	$(BIN)/cmake --build build/aarch64 --target restride_tests
	$(CTEST) --test-dir build/aarch64 --tests-regex '^(unit|kernels|kernels_streaming)$$'

test-clang: .venv/test-ready
	scripts/need-packages clang libclang-rt-dev
	$(call configure,clang,-DCMAKE_CXX_COMPILER=clang++ -DRESTRIDE_WERROR=ON)
	$(BIN)/cmake --build build/clang
	$(CTEST) --test-dir build/clang --label-exclude slow
	CXX=clang++ tests/package/check_cmake.sh build/clang

ASCEND_CASES := 2000

ascend-check: $(BUILD)/tests-ready
	$(BIN)/cmake --build $(BUILD) --target ascend_model_tests ascend_tests ascend_example ascend_counts
	RESTRIDE_TEST_CASES=$(ASCEND_CASES) $(CTEST) --test-dir $(BUILD) --tests-regex '^ascend'
	$(BUILD)/tests/ascend/ascend_counts

test-cmake-package: build-cpp
	tests/package/check_cmake.sh $(BUILD)

test-pip: .venv/ready
	tests/package/check_pip.sh $(BIN)/python

# The packages and the Python tests with another PYTHON, CXX or VERSIONS. These are the oldest.
.PHONY: test-versions
PYTHON := python3
VERSIONS := numpy==2.0.0 torch==2.10.0

test-versions: .venv/ready
	tests/package/check_pip.sh $(PYTHON) $(VERSIONS)

# Measurements. ARGS=--help lists what ARGS may hold.

.PHONY: bench sweep bench-programs bench-torch bench-threads bench-halo
.PHONY: bench-recording bench-planning

.venv/bench-ready: .venv/ready
	$(call install,bench)
	touch $@

bench sweep: build .venv/bench-ready
	$(BIN)/cmake --build $(BUILD) --target benchmark_native
	$(BIN)/python -m benchmarks $@ $(ARGS)

bench-programs: build .venv/bench-ready
	$(BIN)/python -m benchmarks.programs $(ARGS)

bench-torch: build .venv/bench-ready
	$(BIN)/python -m benchmarks.pytorch $(ARGS)

bench-threads: build .venv/test-ready
	$(BIN)/python -m benchmarks.threads $(ARGS)

bench-recording: build .venv/test-ready
	$(BIN)/python -m benchmarks.recording $(ARGS)

bench-planning: build
	$(BIN)/python -m benchmarks.planning

bench-halo: build .venv/test-ready
	$(BIN)/torchrun --standalone --local-addr=127.0.0.1 --nproc-per-node=2 -m benchmarks.halo

# On a GPU machine, with its own Python and no set-up. See docs/cuda.md.

.PHONY: gpu-check
DEVICE := cuda

gpu-check:
	$(PYTHON) scripts/gpu_check.py $(DEVICE) $(ARGS)

# Other tools.

FUZZ_SECONDS := 180

fuzz: .venv/test-ready
	scripts/need-packages clang libclang-rt-dev
	$(call configure,fuzz,-DCMAKE_CXX_COMPILER=clang++ -DRESTRIDE_FUZZ=ON \
	  $(call sanitize,fuzzer-no-link address undefined))
	$(BIN)/cmake --build build/fuzz --target api_fuzzer
	mkdir -p build/fuzz/corpus
	cd build/fuzz && tests/api_fuzzer corpus -max_len=256 -max_total_time=$(FUZZ_SECONDS)

# A million chains, or ARGS="--first-seed 5000 --count 100".
fuzz-chains: build .venv/test-ready
	$(BIN)/python tests/python/fuzz_chains.py $(ARGS)

# 200,000 programs, or ARGS="--library numpy --count 100".
fuzz-programs: build .venv/test-ready
	$(BIN)/python tests/python/fuzz_programs.py $(ARGS)

bench-cpp: $(BUILD)/tests-ready
	$(BIN)/cmake --build $(BUILD) --target overheads
	$(BUILD)/tests/overheads --benchmark_min_time=0.2
