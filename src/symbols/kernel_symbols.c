#include "symbols/kernel_symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/advice.h"
#include "os/cleanup.h"
#include "symbols/frame_spans.h"
#include "symbols/image_file.h"
#include "symbols/ranges.h"
#include "symbols/user_cache.h"
#include "unwind/cursor.h"

#define KALLSYMS "/proc/kallsyms"
/* The list has no sizes, so this bounds what the last function of a module can be blamed for. */
#define MAX_FUNCTION_SIZE (128 << 10)
#define PADDING_PREFIX "__pfx_"

struct kernel_symbols {
	struct frame_spans *stored; /* without the slide, which is a secret */
	uint64_t slide;
	char *key;	/* NULL if nothing is to be stored */
	GArray *ranges; /* whose values are offsets in `names`; NULL until the list is read */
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

const char *kernel_explain_hiding(void)
{
	g_autofree char *restriction = NULL;
	g_file_get_contents("/proc/sys/kernel/kptr_restrict", &restriction, NULL, NULL);
	if (restriction && *restriction >= '2')
		return KALLSYMS " hides its addresses from everyone; " ADVICE_KERNEL_POINTERS;
	return "the addresses in " KALLSYMS " need " ADVICE_KERNEL_ADDRESSES;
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
	symbols->names = g_string_new(NULL);
	if (kernel_find_slide(&symbols->slide))
		symbols->key = user_cache_key_for_boot("kernel symbols");
	g_autoptr(GBytes) stored = user_cache_read(symbols->key);
	symbols->stored = frame_spans_new(stored);
	if (stored)
		g_clear_pointer(&symbols->key, g_free);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	frame_spans_free(symbols->stored);
	g_free(symbols->key);
	g_clear_pointer(&symbols->ranges, g_array_unref);
	g_string_free(symbols->names, true);
	g_free(symbols);
}

/* Modules and BPF programs come and go, so only the kernel's own text is stored. */
static void store_text(struct kernel_symbols *symbols)
{
	g_autoptr(GArray) frames = g_array_new(false, true, sizeof(struct source_frame));
	g_array_set_size(frames, 1);
	const GArray *ranges = symbols->ranges;
	size_t first = ranges_count_up_to(ranges, KERNEL_LINKED_TEXT_START + symbols->slide - 1);
	for (size_t i = first; i + 1 < ranges->len; i++) {
		const struct range *range = ranges_at(ranges, i);
		const char *name = symbols->names->str + range->value;
		if (range->start == range->end || name[strlen(name) + 1])
			break;
		g_array_index(frames, struct source_frame, 0).function = name;
		frame_spans_add(symbols->stored, range->start - symbols->slide,
				MIN(range->end, range[1].start) - symbols->slide, frames);
	}
	g_autoptr(GBytes) content = frame_spans_encode(symbols->stored);
	if (content)
		user_cache_write(symbols->key, content);
}

/* A module's list has its mapping symbols and local labels, which would cut its functions short. */
static bool is_assembler_mark(const char *name)
{
	return *name == '$' || g_str_has_prefix(name, ".L");
}

static void read_list(struct kernel_symbols *symbols)
{
	symbols->ranges = ranges_new();
	SCOPED(listing) listing = { .file = fopen(KALLSYMS, "re") };
	for (struct entry entry; next_entry(&listing, &entry);) {
		if (entry.address && strchr("tTwW", entry.type) && !is_assembler_mark(entry.name))
			add_entry(symbols, &entry);
	}
	ranges_sort(symbols->ranges);
	if (symbols->key && user_cache_is_writable())
		store_text(symbols);
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
				const char **module)
{
	*module = NULL;
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	frame_spans_find(symbols->stored, address - symbols->slide, frames);
	if (frames->len)
		return g_array_index(frames, struct source_frame, 0).function;
	if (!symbols->ranges)
		read_list(symbols);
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
