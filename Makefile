# Meson does the building; these are the commands that people type. See docs/contributing.md.
BUILD ?= build
# The distribution's, since that is where its pytest and linters are installed.
export PYTHON ?= /usr/bin/python3
MESON_TEST = meson test -C $(BUILD)-sanitize --print-errorlogs
PYTEST = TALLY_BUILD=$(BUILD) $(PYTHON) -m pytest -q -n auto --maxprocesses 8

.PHONY: all packages install uninstall deb demo lint format fuzz bench clean
.PHONY: test test-all sanitized unit-test heavy-unit-test e2e-test heavy-test test-arm64
.NOTPARALLEL:

all:
	@scripts/build --only tally $(BUILD)

packages:
	@scripts/packages install build

# The places go through the environment, where no character in them needs quoting.
install uninstall: export PREFIX ?= /usr/local
install: all
install uninstall:
	@$(PYTHON) -B -m scripts.installation $@ --build $(BUILD) --prefix "$$PREFIX" \
		--destdir "$$DESTDIR" --sysconfdir "$$SYSCONFDIR" --unitdir "$$UNITDIR"

deb: packages-for-deb all
	@scripts/deb $(BUILD) $(BUILD)

demo: packages all
	@echo -O2 -shared -fPIC -D_GNU_SOURCE -Isrc $$(pkg-config --cflags glib-2.0) \
		-o $(BUILD)/demo.so src/profile/*.c > $(BUILD)/demo.arguments
	$(BUILD)/tally record -o $(BUILD)/demo.tally -- gcc @$(BUILD)/demo.arguments
	$(BUILD)/tally report -n 15 $(BUILD)/demo.tally

test: unit-test e2e-test

test-all: test heavy-unit-test heavy-test test-arm64

sanitized: packages-for-test
	@scripts/build $(BUILD)-sanitize -Db_sanitize=address,undefined -Doptimization=1

unit-test: sanitized
	$(MESON_TEST) --no-suite heavy

heavy-unit-test: packages-for-heavy sanitized
	$(MESON_TEST) --suite heavy --logbase testlog-heavy

e2e-test: packages-for-test all
	$(PYTEST) tests/e2e -m 'not heavy' $(ARGS)

heavy-test: packages-for-test packages-for-heavy all
	@scripts/tools redis postgres clickhouse sshd python node
	$(PYTEST) tests/e2e -m heavy $(ARGS)

test-arm64: packages-for-test packages-for-arm64 all
	@printf '%s\n' 4k 16k | xargs -P2 -n1 scripts/arm64_packages >/dev/null
	@BUILD=$(BUILD) scripts/arm64 unit-test
	$(PYTEST) tests/e2e/arm64 $(ARGS)

lint: packages-for-lint packages-for-arm64
	@BUILD=$(BUILD) scripts/lint $(BUILD)-lint

format: packages-for-lint
	@scripts/lint --format

fuzz: packages-for-fuzz
	@scripts/fuzz $(BUILD)-fuzz $(ARGS)

bench: packages-for-bench all
	@scripts/tools redis clickhouse profilers
	PATH="$$PWD/build-tools/bin:$$PATH" $(PYTHON) -m bench --build $(BUILD) $(ARGS)

packages-for-%:
	@scripts/packages install build $*

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-lint $(BUILD)-fuzz $(BUILD)-arm64 build-tools node_modules
