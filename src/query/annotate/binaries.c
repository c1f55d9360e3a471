#include "query/annotate/binaries.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "profile/machines.h"
#include "query/annotate/disassembly.h"
#include "runtimes/image_tables.h"
#include "symbols/image_match.h"
#include "symbols/image_names.h"
#include "symbols/ranges.h"

#define FOREIGN_CODE "%s is not for x86-64 or AArch64"

struct binary {
	bool is_opened;
	int64_t built_ns;	 /* 0 until it is asked for */
	struct image_file *file; /* the binary itself, else its debug file, else NULL */
	struct image_names *names;
	char *trouble; /* why there is no code in `file`; NULL if there is */
	GArray *kept;  /* ranges whose values are rows of PROFILE_CODE */
};

/* A function's first instruction, as far as the profile tells. */
struct entry {
	uint64_t address;
	uint64_t image;
	/* not in the key */
	uint32_t function;
};

struct binaries {
	const struct profile *profile;
	const struct debug_search *search;
	int64_t written_ns;
	struct binary *by_image;
	struct table entries;
	GArray *frames;
};

static void index_kept_code(struct binaries *binaries)
{
	const struct profile *profile = binaries->profile;
	table_for_each(id, &profile->tables[PROFILE_CODE]) {
		const struct code *code = profile_code(profile, id);
		size_t size = g_bytes_get_size(code->bytes);
		if (size <= BINARIES_MAX_FUNCTION_SIZE)
			ranges_add(binaries->by_image[code->image].kept, code->address,
				   code->address + size, id);
		table_intern(&binaries->entries,
			     &(struct entry){ code->address, code->image, code->function });
	}
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_IMAGES); id++)
		ranges_sort(binaries->by_image[id].kept);
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct location *callee =
			profile_location(profile, profile_arc(profile, id)->callee);
		table_intern(&binaries->entries,
			     &(struct entry){ callee->address, callee->image,
					      profile_outermost_function(profile, callee) });
	}
}

struct binaries *binaries_new(const struct profile *profile, const struct debug_search *search,
			      int64_t written_ns)
{
	struct binaries *binaries = g_new0(struct binaries, 1);
	*binaries = (struct binaries){ profile, search, .written_ns = written_ns };
	binaries->by_image = g_new0(struct binary, profile_count(profile, PROFILE_IMAGES));
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_IMAGES); id++)
		binaries->by_image[id].kept = ranges_new();
	table_init(&binaries->entries, sizeof(struct entry), offsetof(struct entry, function));
	binaries->frames = g_array_new(false, false, sizeof(struct source_frame));
	index_kept_code(binaries);
	return binaries;
}

void binaries_free(struct binaries *binaries)
{
	for (uint32_t id = 0; id < profile_count(binaries->profile, PROFILE_IMAGES); id++) {
		struct binary *binary = &binaries->by_image[id];
		g_clear_pointer(&binary->names, image_names_free);
		g_clear_pointer(&binary->file, image_file_free);
		g_array_unref(binary->kept);
		g_free(binary->trouble);
	}
	g_array_unref(binaries->frames);
	table_deinit(&binaries->entries);
	g_free(binaries->by_image);
	g_free(binaries);
}

static bool is_identified(const struct image *image)
{
	return *image->build_id || image->modified_ns;
}

/* NULL if `file` is the one that ran, as far as anything tells. */
static char *why_not_same(const struct binaries *binaries, const struct image *image,
			  const struct image_file *file)
{
	const char *path = image->path;
	if (!file && access(path, R_OK) != 0)
		return g_strdup_printf("%s cannot be read: %s", path, g_strerror(errno));
	if (!file)
		return g_strdup_printf("%s is not an ELF file", path);
	if (*image->build_id && !g_str_equal(image->build_id, file->build_id))
		return g_strdup_printf("%s is not the one that ran: its build id differs", path);
	if (!*image->build_id && image->modified_ns && image->modified_ns != file->modified_ns)
		return g_strdup_printf("%s is not the one that ran: its modification time differs",
				       path);
	if (image->machine && disassembly_knows(file->machine) && image->machine != file->machine)
		return g_strdup_printf("%s is not the one that ran: it is for %s", path,
				       machine_name(file->machine));
	if (!is_identified(image) && binaries->written_ns &&
	    file->modified_ns > binaries->written_ns)
		return g_strdup_printf("%s is newer than the profile", path);
	if (!image_match_addresses(binaries->profile, image, file))
		return g_strdup_printf("pprof's addresses are not those of %s", path);
	return NULL;
}

static bool has_code(const struct image_file *file)
{
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	return image_file_section(elf, ".text", &header);
}

/* The binary under its own name in a debug folder, else whatever debug file there is. */
static struct image_file *find_copy(const struct debug_search *search, const struct image *image)
{
	g_autofree char *name = g_path_get_basename(image->path);
	for (char **folder = search->folders; *image->build_id && folder && *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		AUTO(image_file) file = image_file_open(path);
		if (file && g_str_equal(file->build_id, image->build_id))
			return g_steal_pointer(&file);
	}
	return debug_file_by_id(search, "", image->build_id);
}

static void open_file(struct binaries *binaries, const struct image *image, struct binary *binary)
{
	AUTO(image_file) file = image_file_open(image->path);
	binary->trouble = why_not_same(binaries, image, file);
	if (!binary->trouble) {
		binary->file = g_steal_pointer(&file);
		return;
	}
	AUTO(image_file) copy = find_copy(binaries->search, image);
	if (!copy || !image_match_addresses(binaries->profile, image, copy))
		return;
	if (has_code(copy))
		g_clear_pointer(&binary->trouble, g_free);
	binary->file = g_steal_pointer(&copy);
}

static struct binary *open_binary(struct binaries *binaries, uint32_t id)
{
	struct binary *binary = &binaries->by_image[id];
	const struct image *image = profile_image(binaries->profile, id);
	if (binary->is_opened)
		return binary;
	binary->is_opened = true;
	if (image->kind == IMAGE_KERNEL && !*image->build_id)
		binary->trouble = g_strdup(
			"it is in the kernel, and was recorded without --vmlinux or is in a module");
	else if (image->kind > IMAGE_KERNEL || !*image->path || *image->path == '[')
		binary->trouble = g_strdup("it comes from no known file");
	else
		open_file(binaries, image, binary);
	if (!binary->file)
		return binary;
	if (!disassembly_knows(binary->file->machine) && !binary->trouble)
		binary->trouble = g_strdup_printf(FOREIGN_CODE, image->path);
	AUTO(frame_table) frame_table = image_tables_open(binary->file);
	binary->names = image_names_new(binary->file, frame_table, binaries->search, "");
	return binary;
}

const struct image_file *binaries_file(struct binaries *binaries, uint32_t image, GError **error)
{
	const struct binary *binary = open_binary(binaries, image);
	if (binary->trouble)
		error_set(error, 0, "cannot read %s: %s",
			  profile_image(binaries->profile, image)->name, binary->trouble);
	return binary->trouble ? NULL : binary->file;
}

/* Leaves the address's frames in binaries->frames. */
static struct naming look_up(struct binaries *binaries, struct binary *binary, uint64_t address)
{
	image_names_find(binary->names, NAMING_QUICK, address, binaries->frames);
	g_array_set_size(binaries->frames, 0);
	return image_names_find(binary->names, NAMING_FULL, address, binaries->frames);
}

bool binaries_find_code(struct binaries *binaries, uint32_t image, uint64_t address,
			struct function_code *code, GError **error)
{
	struct binary *binary = open_binary(binaries, image);
	const struct range *kept = ranges_find(binary->kept, address);
	/* Only the first release kept code without saying what it is for. */
	uint32_t machine = binary->file ? binary->file->machine
					: profile_image(binaries->profile, image)->machine ?: EM_X86_64;
	if (!disassembly_knows(machine))
		return error_set(error, 0, FOREIGN_CODE,
				 profile_image(binaries->profile, image)->path);
	if ((kept || !binary->trouble) && !disassembly_load(machine, error))
		return false;
	if (kept) {
		GBytes *bytes = profile_code(binaries->profile, kept->value)->bytes;
		*code = (struct function_code){ .address = kept->start,
						.bytes = g_bytes_ref(bytes),
						.machine = machine };
		return true;
	}
	if (binary->trouble)
		return error_set(error, 0, "the profile does not hold this code, and %s",
				 binary->trouble);

	const char *path = binary->file->path;
	struct naming bounds = look_up(binaries, binary, address);
	if (address < bounds.start || address >= bounds.end)
		return error_set(error, 0, "%s has no function at these addresses", path);
	if (bounds.end - bounds.start > BINARIES_MAX_FUNCTION_SIZE)
		return error_set(error, 0, "the function is over the limit of %d MiB",
				 BINARIES_MAX_FUNCTION_SIZE >> 20);
	g_autoptr(GBytes) bytes =
		image_file_read_bytes(binary->file, bounds.start, bounds.end - bounds.start);
	if (g_bytes_get_size(bytes) != bounds.end - bounds.start)
		return error_set(error, 0, "%s is cut short or has just changed", path);
	*code = (struct function_code){ .address = bounds.start,
					.bytes = g_steal_pointer(&bytes),
					.machine = machine,
					.is_presumed = !is_identified(
						profile_image(binaries->profile, image)) };
	return true;
}

char *binaries_name(struct binaries *binaries, uint32_t image, uint64_t address)
{
	struct binary *binary = open_binary(binaries, image);
	if (binary->names) {
		struct naming naming = look_up(binaries, binary, address);
		const char *name = g_array_index(binaries->frames, struct source_frame, 0).function;
		if (name && address == naming.start)
			return g_strdup(name);
		if (name)
			return g_strdup_printf("%s+0x%" PRIx64, name, address - naming.start);
		/* As reports call a function that has no name. */
		if (address == naming.start && naming.start < naming.end)
			return g_strdup_printf("%s+0x%" PRIx64,
					       profile_image(binaries->profile, image)->name,
					       address);
	}
	uint32_t id = table_find(&binaries->entries, &(struct entry){ address, image, 0 });
	const struct entry *entry = table_row(&binaries->entries, id);
	return id ? g_strdup(profile_function(binaries->profile, entry->function)->name) : NULL;
}

struct source_frame binaries_line(struct binaries *binaries, uint32_t image, uint64_t address,
				  bool *is_inlined)
{
	struct binary *binary = open_binary(binaries, image);
	*is_inlined = false;
	if (!binary->names)
		return (struct source_frame){ 0 };
	struct naming naming = look_up(binaries, binary, address);
	*is_inlined = naming.frame_count > 1;
	return g_array_index(binaries->frames, struct source_frame, naming.frame_count - 1);
}

int64_t binaries_built_ns(struct binaries *binaries, uint32_t id)
{
	const struct image *image = profile_image(binaries->profile, id);
	struct binary *binary = &binaries->by_image[id];
	if (image->modified_ns || binary->built_ns)
		return image->modified_ns ?: binary->built_ns;
	AUTO(image_file) file = image_file_open(image->path);
	g_autofree char *trouble = why_not_same(binaries, image, file);
	binary->built_ns = trouble ? binaries->written_ns : file->modified_ns;
	return binary->built_ns;
}
