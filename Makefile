# Every target sets up what it needs; `make help` lists them.
PYTHON ?= python3
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
FUZZ_READERS ?= onnx events text
FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1
# How far clang-tidy's analyzer explores each function. Its own 225000 takes five times as long.
ANALYZER_NODES ?= 25000

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

REQUIRE := PYTHON=$(PYTHON) scripts/require.sh
PIP_QUIETLY := pip install --quiet --disable-pip-version-check
PIP_INSTALL := $(BIN)/python -m $(PIP_QUIETLY)
NEWEST_TORCH := .venv-newest-torch
OLDEST_TORCH := .venv-oldest-torch
TEST_PACKAGES := expecttest hypothesis numpy onnx onnxruntime onnxslim pillow pytest tensorboard \
	transformers
# Installed without its dependencies, which leaves out its telemetry.
OPENVINO := openvino==2026.5.1
ZIGLANG := ziglang==0.17.1
pinned = $(filter $(addsuffix ==%,$(1)),$(shell cat requirements-dev.txt))
DENO := cd src/view/page && DENO_NO_UPDATE_CHECK=1 $(BIN)/deno
RELEASE := build/release/site
C_FILES = $(shell find examples include src tests -name '*.[ch]')
WINDOWS_ONLY := %/windows.c tests/windows/%

.PHONY: build release demo pictures bench dist test test-c test-python test-versions test-install \
	test-cross fuzz lint lint-style lint-layers lint-types lint-page lint-c format help clean

build: build/dev/build.ninja ## Build the package for development, with every internal check on
	cmake --build build/dev

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' Makefile

# The environment

$(BIN)/pip:
	$(REQUIRE) gcc python3-dev python3-venv
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: requirements-dev.txt | $(BIN)/pip
	$(PIP_INSTALL) -r requirements-dev.txt
	$(PIP_INSTALL) --no-deps $(OPENVINO)
	$(BIN)/python -c "import site; print('$(CURDIR)/python', \
		file=open(site.getsitepackages()[0] + '/truegraph.pth', 'w'))"
	touch $@

$(VENV)/.installed-demo: requirements-dev.txt | $(BIN)/pip
	$(PIP_INSTALL) -c requirements-dev.txt cmake ninja scikit-build-core \
		onnxruntime tensorboard torch transformers
	touch $@

# The newest torch, which has a torchvision to match.
$(NEWEST_TORCH)/.installed: requirements-dev.txt | $(BIN)/pip
	$(PYTHON) -m venv $(NEWEST_TORCH)
	$(NEWEST_TORCH)/bin/python -m $(PIP_QUIETLY) torch==2.14.1 torchvision==0.29.1 \
		timm==1.0.32 diffusers==0.43.0 $(call pinned,$(TEST_PACKAGES))
	touch $@

# The newest Python with the oldest torch, which only conda-forge has as a CPU build.
$(OLDEST_TORCH)/.installed: requirements-dev.txt
	rm -rf $(OLDEST_TORCH)
	micromamba create --quiet --yes --prefix $(abspath $(OLDEST_TORCH)) --channel conda-forge \
		python=3.14 "pytorch=2.10.0=cpu_generic*" pip numpy
	$(OLDEST_TORCH)/bin/python -m $(PIP_QUIETLY) $(call pinned,$(filter-out numpy,$(TEST_PACKAGES)))
	touch $@

# Builds

build/dev/build.ninja: | $(VENV)/.installed
	cmake -S . -B build/dev -G Ninja -DTG_PYTHON=ON -DTG_CHECKED=ON \
		-DCMAKE_BUILD_TYPE=RelWithDebInfo -DPython_EXECUTABLE=$(BIN)/python

build/sanitize/build.ninja: | $(VENV)/.installed
	$(REQUIRE) pkg-config libcmocka-dev
	cmake -S . -B build/sanitize -G Ninja -DTG_TESTS=ON -DTG_CHECKED=ON -DTG_SANITIZE=ON \
		-DCMAKE_BUILD_TYPE=Debug

build/fuzz/build.ninja: | $(VENV)/.installed
	$(REQUIRE) clang libclang-rt-dev
	cmake -S . -B build/fuzz -G Ninja -DTG_FUZZ=ON -DTG_CHECKED=ON -DTG_SANITIZE=ON \
		-DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1

# Never built: it tells clang-tidy how each file is compiled, the tests' too.
build/lint/build.ninja: | $(VENV)/.installed
	$(REQUIRE) pkg-config libcmocka-dev
	cmake -S . -B build/lint -G Ninja -DTG_PYTHON=ON -DTG_TESTS=ON -DTG_CHECKED=ON \
		-DCMAKE_BUILD_TYPE=Debug -DPython_EXECUTABLE=$(BIN)/python

# -Wpedantic keeps out what only GCC and Clang understand, which MSVC would reject.
CROSS = CFLAGS="-O0 -g0 -fno-sanitize=undefined -Wpedantic" cmake -S . -B $(@D) -G Ninja \
	--toolchain cmake/cross/$(notdir $(@D)).cmake -DTG_CHECKED=ON -DCMAKE_BUILD_TYPE=None

build/cross/windows/build.ninja: | $(VENV)/.installed
	$(REQUIRE) gcc-mingw-w64-x86-64-win32 wine wine64
	$(CROSS)

build/cross/macos/build.ninja: | $(VENV)/.installed
	$(PIP_INSTALL) --no-compile $(ZIGLANG)
	$(CROSS) -DZIG=$$($(BIN)/python -c "import ziglang; print(*ziglang.__path__)")/zig

release: $(VENV)/.installed-demo ## Build the package as pip does, into build/release/site
	$(PIP_INSTALL) --no-deps --no-build-isolation --upgrade --target $(RELEASE) \
		--config-settings build-dir=build/release/cmake .

dist: $(VENV)/.installed ## Build the source distribution, and the wheel from that, in dist
	rm -rf dist
	PYTHONPATH= $(BIN)/python -m build --no-isolation

demo: release ## Take ResNet-18 and BERT to TensorBoard and ONNX, in build/demo
	@PYTHONPATH=$(RELEASE) $(BIN)/python examples/demo.py build/demo

bench: release $(VENV)/.installed ## Measure time and memory beside PyTorch's tools; PARTS picks some
	@PYTHONPATH=$(RELEASE):scripts $(BIN)/python benchmarks/run.py \
		--program $(RELEASE)/bin/truegraph $(PARTS)

pictures: build ## Make the README's pictures anew; needs Chromium and Graphviz
	$(BIN)/python scripts/readme_pictures.py docs/images

# Checks

test: test-c test-python ## Run the C tests and the Python tests

test-c: build/sanitize/build.ninja ## Run the C tests, under ASan and UBSan
	cmake --build build/sanitize
	ctest --test-dir build/sanitize --output-on-failure -j$(JOBS)

test-python: build ## Run the Python tests, the one in a browser too
	$(REQUIRE) pkg-config graphviz chromium chromium-driver
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n $(JOBS) --maxprocesses 8 --dist loadfile

# pip's packages would load the system's C++ library, which is too old for conda-forge's torch.
test-versions: build $(OLDEST_TORCH)/.installed ## Test capture and export on Python 3.14, torch 2.10
	OMP_NUM_THREADS=1 LD_LIBRARY_PATH=$(abspath $(OLDEST_TORCH))/lib $(OLDEST_TORCH)/bin/python \
		-m pytest -p no:cacheprovider --ignore tests/python/export/test_openvino.py \
		$(addprefix tests/python/,test_torch.py call record staging script capture passes export ops)

# The wheel is optimized, so the second build saves that time.
test-install: dist ## Install the wheel, then the last commit, outside the checkout, and use each there
	scripts/check_install.sh $(BIN)/python dist/*.whl
	SKBUILD_CMAKE_BUILD_TYPE=None scripts/check_install.sh $(BIN)/python "git+file://$(CURDIR)@$$(git rev-parse HEAD)"

test-cross: build build/cross/windows/build.ninja build/cross/macos/build.ninja ## Compile for macOS and Windows, and run the latter under Wine
	cmake --build build/cross/macos -j$(JOBS)
	cmake --build build/cross/windows -j$(JOBS)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest tests/windows

fuzz: build/fuzz/build.ninja ## Fuzz each of FUZZ_READERS for FUZZ_SECONDS
	cmake --build build/fuzz --target $(FUZZ_READERS:%=fuzz_%)
	PYTHONPATH=tests/python/support $(BIN)/python tests/fuzz/seeds.py build/fuzz/corpus
	for reader in $(FUZZ_READERS); do \
		build/fuzz/tests/fuzz/fuzz_$$reader build/fuzz/corpus/$$reader -seed=$(FUZZ_SEED) \
			-max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=60 -verbosity=0 \
			-print_final_stats=1 -artifact_prefix=build/fuzz/$$reader- || exit; \
	done

lint: lint-style lint-layers lint-types lint-page lint-c ## Run the five linting targets below

lint-style: $(VENV)/.installed ## Check all code with clang-format and ruff
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet

lint-layers: $(VENV)/.installed ## Check that includes and imports point down only
	$(BIN)/python scripts/check_layers.py

lint-types: $(VENV)/.installed ## Check the Python package with mypy
	$(BIN)/mypy

lint-page: $(VENV)/.installed ## Check the page's script with Deno: format, linter and types
	$(DENO) fmt --check --quiet
	$(DENO) lint --quiet
	$(DENO) check --quiet *.js

lint-c: build/lint/build.ninja ## Check C_FILES, by default all, with clang-tidy
	cmake --build build/lint --target build.ninja
	@printf '%s\n' $(filter-out $(WINDOWS_ONLY),$(filter %.c,$(C_FILES))) | \
		xargs -P $(JOBS) -n 4 $(BIN)/clang-tidy --quiet \
		-p build/lint --extra-arg=-Xclang=-analyzer-config \
		--extra-arg=-Xclang=max-nodes=$(ANALYZER_NODES)

format: $(VENV)/.installed ## Format all code
	@$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format --quiet
	$(DENO) fmt --quiet

clean: ## Remove what was built, but not the environment
	rm -rf build dist python/truegraph/*.so
