# The commands that people type. native.mk builds the C and BPF parts.

# The distribution's Python, whose headers tools/install-packages provides.
PYTHON ?= /usr/bin/python3
BIN := .venv/bin
NATIVE := $(MAKE) --no-print-directory -s -j$(shell nproc) -f native.mk PYTHON=$(BIN)/python
C_FILES = $(shell git ls-files --cached --others --exclude-standard '*.c' '*.h')

.PHONY: setup packages peers opencl service-peers build release demo test test-services bench \
    dist trial trials dist-tools install uninstall lint format clean

setup: .venv/.installed build

# Before any setup, which would fail later and less clearly.
ifneq ($(filter demo,$(MAKECMDGOALS)),)
ifneq ($(shell id -u),0)
$(error the demo needs root, for namespaces and XDP: sudo make demo)
endif
endif

packages:
	@tools/install-packages

peers: packages
	@tools/unpack-peers build/peers

# PoCL runs the GPU's search on the CPU, so its tests need no GPU.
opencl:
	@tools/install-packages pocl-opencl-icd ocl-icd-libopencl1

service-peers: packages
	@tools/unpack-service-peers build/service-peers

.venv/.installed: pyproject.toml | packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[fleet,dev]'
	@touch $@

# With bytecode, as an installed copy has: tests start thousands of commands.
build: .venv/.installed
	@$(NATIVE)
	@$(BIN)/python -m compileall -q ips fipsring

# The last release, for the upgrade test.
release: .venv/.installed
	@tools/build-release $(BIN)/python build/release

demo: setup peers
	@$(BIN)/python -m demo

test: setup peers opencl release
	@$(NATIVE) tests
	$(BIN)/pytest --numprocesses 3 --dist loadfile --ignore tests/services

# Tests against peers that are too large or too slow for `make test`.
test-services: setup peers service-peers
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/services

# BENCH=name runs one of them.
bench: setup peers opencl
	@tools/unpack-service-peers build/service-peers crowdsec suricata
	$(BIN)/python -m bench $(BENCH)

# Every package, into dist/. docs/packaging.md describes these three.
dist: dist-tools
	@$(MAKE) -s -f packaging/dist.mk

# The x86-64 .deb, from install to purge on a fresh Debian 12.
trial: setup peers dist-tools
	@tools/install-packages debootstrap
	@$(MAKE) -s -j2 -f tests/packages/trials.mk trial

# Every package, on every system that can be had.
trials: setup peers dist-tools
	@tools/install-packages debootstrap lintian rpmlint qemu-user podman crun
	@$(MAKE) -s -j2 -f tests/packages/trials.mk trials

dist-tools:
	@tools/install-packages dpkg-dev rpm bzip2 xz-utils

# Both take DESTDIR and PREFIX.
install:
	@PYTHON='$(PYTHON)' deploy/install

uninstall:
	@deploy/install --remove

lint: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@clang-format --dry-run --Werror $(C_FILES)

format: .venv/.installed
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format --quiet
	@clang-format -i $(C_FILES)

clean:
	git clean -dfX
