# Meson does the building; these are the commands that people type.
BUILD ?= build

.PHONY: all clean

all: $(BUILD)/build.ninja
	@ninja -C $(BUILD)

$(BUILD)/build.ninja:
	meson setup $(BUILD)

clean:
	rm -rf $(BUILD)
