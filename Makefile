PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

.PHONY: build test test-c test-python clean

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

clean:
	rm -rf build python/truegraph/*.so
