# The usual commands. Meson does the building.
BUILD ?= build
MESON_FLAGS ?=
PYTEST ?= $(shell command -v pytest-3 || echo pytest)
PYTEST_FLAGS ?=
FUZZ_SECONDS ?= 10
PREFIX ?= /usr/local
LIBDIR ?= lib

.PHONY: all demo demo-fleet test test-chdb test-kernels test-aarch64 test-debian13 fuzz bench lint format install deb static clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja:
	@tools/install-packages build
	meson setup $(BUILD) $(MESON_FLAGS)

demo: all
	@tools/demo $(BUILD)

demo-fleet: all
	@tools/install-clickhouse
	@python3 tools/demo_fleet.py $(BUILD)

test:
	@tools/install-packages test
	@$(MAKE) --no-print-directory all
	@test -x $(BUILD)/tests/unit-base || { meson setup --reconfigure $(BUILD) && ninja -C $(BUILD); }
	PERFREEL_BUILD=$(BUILD) $(PYTEST) -q $(PYTEST_FLAGS)

test-chdb: all
	@tools/install-packages test && tools/install-chdb
	PERFREEL_BUILD=$(BUILD) PERFREEL_CHDB=1 $(PYTEST) -q tests/fleet/test_clickhouse.py $(PYTEST_FLAGS)

test-kernels: all
	@tools/install-packages kernels && tools/install-peers >/dev/null
	PERFREEL_BUILD=$(BUILD) $(PYTEST) -q tests/kernels -n auto --dist loadgroup \
		$(GUESTS:%=--guest=%) $(PYTEST_FLAGS)

test-aarch64:
	@tools/install-packages cross && tools/install-peers >/dev/null
	PYTEST=$(PYTEST) tools/test-aarch64 $(PYTEST_FLAGS)

test-debian13:
	PYTEST_FLAGS='$(PYTEST_FLAGS)' tools/test-debian trixie

bench: all
	@tools/install-packages ci && tools/install-peers >/dev/null
	PERFREEL_BUILD=$(BUILD) python3 bench/run.py $(SUITES)

fuzz:
	@tools/install-packages ci
	tools/fuzz $(FUZZ_SECONDS) $(TARGETS)

lint: all
	tools/lint

format:
	git ls-files '*.c' '*.h' '*.cpp' | xargs clang-format -i

install: all
	meson configure $(BUILD) --prefix="$$(realpath -ms '$(PREFIX)')" --libdir='$(LIBDIR)'
	DESTDIR="$(if $(DESTDIR),$$(realpath -ms '$(DESTDIR)'))" meson install -C $(BUILD) --quiet
	@[ '$(DESTDIR)$(PREFIX)' != /usr/local ] || ldconfig || true

deb:
	@tools/install-packages test
	rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(BUILD)/deb \
		LIBDIR=lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	packaging/make-deb $(BUILD)/deb $(BUILD)

static: all
	ninja -C $(BUILD) packaging/perfreel-static
	strip -o $(BUILD)/perfreel-static $(BUILD)/packaging/perfreel-static

clean:
	rm -rf $(BUILD)
