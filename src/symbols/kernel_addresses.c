#include "symbols/kernel_addresses.h"

#include <string.h>

#include "symbols/kernel_symbols.h"
#include "symbols/symbol_table.h"

#define KERNEL_HALF_START UINT64_C(0xff00000000000000)
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)
#define MODULES_START UINT64_C(0xffffffffc0000000)
/* A kernel without a random offset has its modules 496 MiB above its text. */
#define MAX_TEXT_SIZE (256 << 20)
#define ADDRESS_DIGITS 16

bool kernel_address_is_secret(uint64_t address)
{
	return address >= KERNEL_HALF_START && address < VSYSCALL_PAGE;
}

static bool is_linked_text(uint64_t address)
{
	return address - KERNEL_LINKED_TEXT_START < MAX_TEXT_SIZE;
}

static void note_text_start(void *context, const char *name, const GElf_Sym *symbol,
			    bool is_dynamic)
{
	if (g_str_equal(name, "_stext"))
		*(uint64_t *)context = symbol->st_value;
}

uint64_t kernel_linked_text_start(const struct image_file *vmlinux)
{
	uint64_t start = KERNEL_LINKED_TEXT_START;
	if (vmlinux)
		symbol_table_visit(vmlinux, note_text_start, &start);
	return start;
}

uint64_t kernel_address_to_store(uint64_t address, uint64_t slide, uint64_t text_start)
{
	return address < MODULES_START && is_linked_text(address - slide)
		       ? address - slide - KERNEL_LINKED_TEXT_START + text_start
		       : 0;
}

/* An importer always gives the kernel a path, and a recorder only that of a vmlinux. */
static bool is_recorded_text(const struct profile *profile, const struct location *location)
{
	const struct image *image = profile_image(profile, profile_owner_of(profile, location));
	return image->kind == IMAGE_KERNEL && g_str_equal(image->name, KERNEL_IMAGE_NAME) &&
	       (!*image->path || image->modified_ns) &&
	       (is_linked_text(location->address) || image->machine == EM_AARCH64);
}

static void hide_in_name(struct profile *profile, struct function *function)
{
	const char *name = function->name;
	size_t length = strlen(name);
	guint64 address;
	if (length < ADDRESS_DIGITS || g_ascii_tolower(name[length - ADDRESS_DIGITS]) != 'f' ||
	    !g_ascii_string_to_unsigned(name + length - ADDRESS_DIGITS, 16, 0, G_MAXUINT64,
					&address, NULL) ||
	    !kernel_address_is_secret(address))
		return;
	length -= ADDRESS_DIGITS;
	if (length >= 2 && !strncmp(name + length - 2, "0x", 2))
		length -= 2;
	/* A hash at the end of a symbol may look the same. */
	if (length && !strchr("+ ", name[length - 1]))
		return;
	g_autofree char *rest = length > 1 ? g_strndup(name, length - 1) : NULL;
	function->name = profile_string(profile, rest ?: KERNEL_IMAGE_NAME);
	table_drop_index(&profile->tables[PROFILE_FUNCTIONS]);
}

void kernel_addresses_hide(struct profile *profile, bool spares_recorded)
{
	struct table *locations = &profile->tables[PROFILE_LOCATIONS];
	table_for_each(id, locations) {
		struct location *location = table_row(locations, id);
		if (!kernel_address_is_secret(location->address) ||
		    (spares_recorded && is_recorded_text(profile, location)))
			continue;
		location->address = 0;
		table_drop_index(locations);
	}
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS])
		hide_in_name(profile, table_row(&profile->tables[PROFILE_FUNCTIONS], id));
}
