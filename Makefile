# The usual commands. Meson does the building.
BUILD ?= build
MESON_FLAGS ?=
PYTEST ?= $(shell command -v pytest-3 || echo pytest)
PYTEST_FLAGS ?=

.PHONY: all test bench lint format clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja:
	@tools/install-packages build
	meson setup $(BUILD) $(MESON_FLAGS)

test:
	@tools/install-packages test
	@$(MAKE) --no-print-directory all
	@test -x $(BUILD)/tests/unit-base || { meson setup --reconfigure $(BUILD) && ninja -C $(BUILD); }
	PERFREEL_BUILD=$(BUILD) $(PYTEST) -q $(PYTEST_FLAGS)

bench: all
	@tools/install-packages ci && tools/install-peers >/dev/null
	PERFREEL_BUILD=$(BUILD) python3 bench/run.py $(SUITES)

lint: all
	tools/lint

format:
	git ls-files '*.c' '*.h' '*.cpp' | xargs clang-format -i

clean:
	rm -rf $(BUILD)
