#include "query/ratios.h"

#include <glib.h>
#include <string.h>

static const struct {
	const char *numerator;
	const char *denominator;
	struct ratio ratio;
} known_ratios[] = {
	{ "instructions", "cycles", { "instructions-per-cycle", .heading = "IPC" } },
	{ "instructions", "cpu-cycles", { "instructions-per-cycle", .heading = "IPC" } },
	{ "branch-misses", "branches", { "branch-miss-rate", "of branches", .is_share = true } },
	{ "branch-misses",
	  "branch-instructions",
	  { "branch-miss-rate", "of branches", .is_share = true } },
	{ "cache-misses",
	  "cache-references",
	  { "cache-miss-rate", "of references", .is_share = true } },
	{ "L1-dcache-load-misses",
	  "L1-dcache-loads",
	  { "L1-dcache-miss-rate", "of L1 loads", .is_share = true } },
	{ "LLC-load-misses", "LLC-loads", { "LLC-miss-rate", "of LLC loads", .is_share = true } },
	{ "dTLB-load-misses",
	  "dTLB-loads",
	  { "dTLB-miss-rate", "of dTLB loads", .is_share = true } },
	{ "stalled-cycles-frontend",
	  "cycles",
	  { "frontend-stall-rate", "of cycles", .is_share = true } },
	{ "stalled-cycles-backend",
	  "cycles",
	  { "backend-stall-rate", "of cycles", .is_share = true } },
	{ "major-faults", "page-faults", { "major-fault-rate", "of faults", .is_share = true } },
};

/* As bits. Two events go together only if they count at the same levels. */
static int levels_of(const char *name, const char *event)
{
	if (!g_str_has_prefix(name, event))
		return -1;
	const char *modifiers = name + strlen(event);
	if (*modifiers && *modifiers != ':')
		return -1;
	return (!!strchr(modifiers, 'u') + 2 * !!strchr(modifiers, 'k')) % 3;
}

bool ratio_find(const char *const *names, size_t count, size_t index, struct ratio *ratio)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known_ratios); i++) {
		int levels = levels_of(names[index], known_ratios[i].numerator);
		*ratio = known_ratios[i].ratio;
		for (; levels >= 0 && ratio->denominator < count; ratio->denominator++) {
			if (levels_of(names[ratio->denominator], known_ratios[i].denominator) ==
			    levels)
				return true;
		}
	}
	return false;
}
