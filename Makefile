PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

.PHONY: build fuzz test test-c test-python clean

$(VENV)/.installed: requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -c "import site; print('$(CURDIR)/python', \
		file=open(site.getsitepackages()[0] + '/truegraph.pth', 'w'))"
	touch $@

build/dev/build.ninja: | $(VENV)/.installed
	cmake -S . -B build/dev -G Ninja -DTG_PYTHON=ON -DTG_CHECKED=ON \
		-DCMAKE_BUILD_TYPE=RelWithDebInfo -DPython_EXECUTABLE=$(BIN)/python

build: build/dev/build.ninja
	cmake --build build/dev

build/sanitize/build.ninja: | $(VENV)/.installed
	cmake -S . -B build/sanitize -G Ninja -DTG_TESTS=ON -DTG_CHECKED=ON -DTG_SANITIZE=ON \
		-DCMAKE_BUILD_TYPE=Debug

test-c: build/sanitize/build.ninja
	cmake --build build/sanitize
	ctest --test-dir build/sanitize --output-on-failure -j2

test-python: build
	$(BIN)/python -m pytest

test: test-c test-python

FUZZ_READERS ?= onnx events text
FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1

build/fuzz/build.ninja: | $(VENV)/.installed
	cmake -S . -B build/fuzz -G Ninja -DTG_FUZZ=ON -DTG_CHECKED=ON -DTG_SANITIZE=ON \
		-DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1

fuzz: build/fuzz/build.ninja
	cmake --build build/fuzz --target $(FUZZ_READERS:%=fuzz_%)
	PYTHONPATH=tests/python $(BIN)/python tests/fuzz/seeds.py build/fuzz/corpus
	for reader in $(FUZZ_READERS); do \
		build/fuzz/tests/fuzz/fuzz_$$reader build/fuzz/corpus/$$reader -seed=$(FUZZ_SEED) \
			-max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=60 -verbosity=0 \
			-print_final_stats=1 -artifact_prefix=build/fuzz/$$reader- || exit; \
	done

clean:
	rm -rf build python/truegraph/*.so
