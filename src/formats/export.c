#include "formats/export.h"

#include "formats/folded_export.h"

const struct exporter exporters[] = {
	{ "folded", folded_export, 0, "one line a stack, for flame graph tools" },
	{ 0 },
};
