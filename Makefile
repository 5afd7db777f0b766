PYTHON ?= python3
BIN := .venv/bin
UNCOMPILED_TESTS := agent explain formats fuzz kernel learning memories saving world
FUZZ_MINUTES ?= 30
FUZZ_JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
FUZZ_TESTS ?= $(wildcard tests/fuzz/test_*.py)
COMPILED_SOURCES := $(shell $(PYTHON) -c "import runpy; \
	print(*(m.replace('.', '/') + '.py' for m in runpy.run_path('cogarch/common/build.py')['COMPILED_MODULES']))")

.PHONY: setup run test test-uncompiled fuzz lint bench clean

setup: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Installing also compiles the kernel, so it is done again whenever the kernel's source changes.
.venv/installed: pyproject.toml setup.py cogarch/common/build.py $(COMPILED_SOURCES) $(wildcard compiler/*.*) | $(BIN)/python
	@echo "Installing into .venv and compiling the kernel, which takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@$(BIN)/cogarch --version
	@touch $@

run: setup
	$(BIN)/cogarch transfer --trials 5

test: setup
	$(BIN)/pytest -q

test-uncompiled: setup
	COGARCH_KERNEL=python FUZZ_SEEDS=0:2 $(BIN)/pytest -q $(addprefix tests/,$(UNCOMPILED_TESTS))

# The sanitizer's runtime must load before Python, and needs libstdc++ to intercept C++ exceptions.
fuzz: setup
	rm -rf build/fuzz/lib/cogarch/*/
	COGARCH_SANITIZE=1 $(BIN)/python -W ignore setup.py --quiet build \
		--build-base build/fuzz --build-lib build/fuzz/lib
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so.6)" \
	ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:allocator_may_return_null=1 \
	$(BIN)/python tests/fuzz/driver.py build/fuzz/lib $(FUZZ_TESTS) \
		--minutes $(FUZZ_MINUTES) --jobs $(FUZZ_JOBS) $(if $(FUZZ_SEEDS),--seeds $(FUZZ_SEEDS))

# mypy and import-linter read a copy that is laid out as it will be installed.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R benchmarks cogarch compiler pyproject.toml build/typed && cp -R domains rules build/typed/cogarch
	cd build/typed && ../../$(BIN)/lint-imports --no-cache
	cd build/typed && ../../$(BIN)/mypy --cache-dir ../../.mypy_cache .

bench: setup
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build dist *.egg-info cogarch/*.so
