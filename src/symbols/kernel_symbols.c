#include "symbols/kernel_symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/cleanup.h"
#include "symbols/image_file.h"
#include "symbols/ranges.h"
#include "unwind/cursor.h"

#define KALLSYMS "/proc/kallsyms"
/* The list has no sizes, so this bounds what the last function of a module can be blamed for. */
#define MAX_FUNCTION_SIZE (128 << 10)
#define PADDING_PREFIX "__pfx_"

struct kernel_symbols {
	GArray *ranges; /* whose values are offsets in `names` */
	GString *names; /* each is followed by a NUL, its module's name and another NUL */
};

struct entry {
	uint64_t address;
	char type;
	const char *name;
	const char *module;
};

struct listing {
	FILE *file;
	char line[1024];
};

/* A line is "ADDRESS TYPE NAME", and for a module also a tab and "[MODULE]". */
static bool next_entry(struct listing *listing, struct entry *entry)
{
	if (!listing->file || !fgets_unlocked(listing->line, sizeof(listing->line), listing->file))
		return false;
	char *rest;
	entry->address = strtoull(listing->line, &rest, 16);
	if (strlen(rest) < 4)
		return false;
	entry->type = rest[1];
	rest += 3;
	entry->name = strsep(&rest, "\t\n");
	entry->module = strsep(&rest, "\n") ?: "";
	return true;
}

static void listing_deinit(struct listing *listing)
{
	g_clear_pointer(&listing->file, fclose);
}

bool kernel_find_slide(uint64_t *slide)
{
	SCOPED(listing) listing = { .file = fopen(KALLSYMS, "re") };
	for (struct entry entry; next_entry(&listing, &entry);) {
		if (g_str_equal(entry.name, "_stext")) {
			*slide = entry.address - KERNEL_LINKED_TEXT_START;
			return entry.address;
		}
	}
	return false;
}

/* An interrupt at a function's first byte is looked up one byte earlier, in its padding. */
const char *kernel_tidy_name(const char *symbol)
{
	return g_str_has_prefix(symbol, PADDING_PREFIX) ? symbol + strlen(PADDING_PREFIX) : symbol;
}

static void add_entry(struct kernel_symbols *symbols, const struct entry *entry)
{
	uint64_t address = entry->address;
	/* Of several names for one address, the kernel lists the best first. */
	GArray *ranges = symbols->ranges;
	if (ranges->len && ranges_at(ranges, ranges->len - 1)->start == address)
		return;
	bool ends_text =
		g_str_equal(entry->name, "_etext") || g_str_equal(entry->name, "_einittext");
	ranges_add(ranges, address, address + (ends_text ? 0 : MAX_FUNCTION_SIZE),
		   symbols->names->len);

	const char *name = kernel_tidy_name(entry->name);
	g_string_append_len(symbols->names, name, (gssize)strlen(name) + 1);
	g_string_append_len(symbols->names, entry->module, (gssize)strlen(entry->module) + 1);
}

struct kernel_symbols *kernel_symbols_new(void)
{
	struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);
	symbols->ranges = ranges_new();
	symbols->names = g_string_new(NULL);
	SCOPED(listing) listing = { .file = fopen(KALLSYMS, "re") };
	for (struct entry entry; next_entry(&listing, &entry);) {
		if (entry.address && strchr("tTwW", entry.type))
			add_entry(symbols, &entry);
	}
	ranges_sort(symbols->ranges);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	g_array_unref(symbols->ranges);
	g_string_free(symbols->names, true);
	g_free(symbols);
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
				const char **module)
{
	*module = NULL;
	size_t count = ranges_count_up_to(symbols->ranges, address);
	const struct range *range = count ? ranges_at(symbols->ranges, count - 1) : NULL;
	if (!range || address >= range->end)
		return NULL;
	const char *name = symbols->names->str + range->value;
	const char *after = name + strlen(name) + 1;
	*module = *after ? after : NULL;
	return name;
}

char *kernel_build_id(void)
{
	g_autofree char *content = NULL;
	size_t size = 0;
	g_file_get_contents("/sys/kernel/notes", &content, &size, NULL);
	for (struct cursor notes = cursor_over(content, size); cursor_left(&notes);) {
		uint64_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes),
			 type = cursor_u32(&notes);
		const uint8_t *name = cursor_bytes(&notes, (name_size + 3) & -4),
			      *id = cursor_bytes(&notes, (id_size + 3) & -4);
		if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", name_size))
			return image_file_format_id(id, (ssize_t)id_size);
	}
	return g_strdup("");
}
