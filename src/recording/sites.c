#include "recording/sites.h"

#include <string.h>

#include "profile/machines.h"
#include "runtimes/image_tables.h"
#include "symbols/frame_guess.h"
#include "symbols/kernel_addresses.h"
#include "symbols/kernel_symbols.h"
#include "unwind/architecture.h"

/* How long the start-up code at a file's entry point can be. */
#define MAX_ENTRY_CODE_SIZE 96
#define CODE_BLOCK_SIZE 32
#define KERNEL_MODULE_ID 0

/* Counting needs millions of locations, and asks for neighbours in a row. */
struct code_block {
	uint64_t number;
	uint64_t module;
	/* not in the key */
	uint32_t locations[CODE_BLOCK_SIZE];
};

struct sites {
	struct profile *profile;
	struct modules *modules;
	struct namer *namer;
	struct table table;
	struct table code_blocks;
	uint32_t last_block;
	uint32_t kernel_image;
	bool kernel_is_visible;
	uint64_t kernel_slide;
	kernel_symbol_lookup *kernel_lookup;
	void *kernel_lookup_context;
	struct image_file *vmlinux;
	struct image_names *vmlinux_names;
	uint64_t kernel_text_start; /* as it is stored */
};

struct sites *sites_new(struct profile *profile, struct modules *modules, struct namer *namer)
{
	struct sites *sites = g_new0(struct sites, 1);
	sites->profile = profile;
	sites->modules = modules;
	sites->namer = namer;
	table_init(&sites->table, sizeof(struct site), offsetof(struct site, location));
	/* The first lookup builds the index, and later ones may come from several threads. */
	table_find(&sites->table, &(struct site){ 0 });
	table_init(&sites->code_blocks, sizeof(struct code_block),
		   offsetof(struct code_block, locations));
	return sites;
}

void sites_free(struct sites *sites)
{
	table_deinit(&sites->table);
	table_deinit(&sites->code_blocks);
	g_clear_pointer(&sites->vmlinux_names, image_names_free);
	g_clear_pointer(&sites->vmlinux, image_file_free);
	g_free(sites);
}

/* Sites are distinct already, which spares the profile an index of its locations. */
static uint32_t add_location(struct sites *sites, uint32_t image, uint64_t address,
			     bool is_nameable)
{
	/* A skidding sample or a stray walk can show the kernel as a program's code. */
	bool is_stray = image != sites->kernel_image && kernel_address_is_secret(address);
	struct location location = { .address = is_stray ? 0 : address, .image = image };
	if (!is_nameable)
		location.frame = profile_add_nameless_frame(sites->profile, image, 0);
	return table_append(&sites->profile->tables[PROFILE_LOCATIONS], &location);
}

static bool follows_call(const struct image_file *file, uint64_t address)
{
	uint8_t before[CODE_CALL_MAX_SIZE];
	return image_file_read(file, address - sizeof(before), before, sizeof(before)) !=
		       sizeof(before) ||
	       code_ends_in_call(before);
}

void site_check_call(struct site *site, const struct module *module)
{
	if (!site->is_call_checked &&
	    (!module->file ||
	     follows_call(module->file, image_file_address_of(module->file, site->offset))))
		site->flags |= FRAME_FOLLOWS_CALL;
	site->is_call_checked = true;
}

static bool is_signal_return(const struct image_file *file, uint64_t address)
{
	uint8_t code[CODE_SIGNAL_RETURN_SIZE];
	return image_file_read(file, address, code, sizeof(code)) == sizeof(code) &&
	       code_is_signal_return(code);
}

static bool is_entry_code(const struct module *module, uint64_t address)
{
	uint64_t entry = module->file->entry;
	if (!entry || address - entry >= MAX_ENTRY_CODE_SIZE)
		return false;
	/* Any function that is described and lies between them ends the start-up code. */
	struct fde fde;
	for (uint64_t at = entry; at < address; at += WORD_SIZE) {
		if (frame_table_find(module->frame_table, at, &fde))
			return false;
	}
	return true;
}

static void find_rule_without_fde(struct site *site, const struct module *module, uint64_t address)
{
	site->flags |= FRAME_GUESSED;
	site->rule = frame_guess_is_start_up(module->file, address, site->is_return)
			     ? (struct unwind_rule){ .kind = RULE_ENTRY }
			     : frame_guess(module->file, address, site->is_return);
	if (site->rule.kind == RULE_NONE && is_entry_code(module, address))
		site->rule.kind = RULE_ENTRY;
}

/* A sample can also find a thread at the system call, or in it. */
static bool is_in_signal_return(const struct site *site, const struct image_file *file,
				uint64_t address)
{
	uint64_t at_call = address - (CODE_SIGNAL_RETURN_SIZE - CODE_SYSTEM_CALL_SIZE);
	return is_signal_return(file, address) ||
	       (!site->is_return && (is_signal_return(file, at_call) ||
				     is_signal_return(file, at_call - CODE_SYSTEM_CALL_SIZE)));
}

static void find_rule_in_fde(struct site *site, const struct image_file *file,
			     const struct fde *fde, uint64_t inside)
{
	site->rule = unwind_rule_at(fde, inside);
	uint8_t before[CODE_PROLOGUE_MAX_SIZE + 1];
	size_t size = site->is_return ? 0 : unwind_rule_lookback(fde, inside);
	if (!size || image_file_read(file, inside - size, before, size) != size ||
	    !unwind_rule_is_stale(fde, inside, &site->rule, before))
		return;
	site->flags |= FRAME_GUESSED;
	site->rule = frame_guess(file, inside, false);
}

/* Sets the rule, and returns the address that names the site. */
static uint64_t find_rule(struct site *site, const struct module *module, uint64_t address)
{
	/* A call can be a function's last instruction, so its return address tells nothing. */
	uint64_t inside = address - site->is_return;
	const struct function_table *own = frame_table_own(module->frame_table);
	struct table_function listed;
	if (function_table_find(own, inside, &listed)) {
		bool ends_handler = is_signal_return(module->file, address);
		site->flags |= ends_handler ? FRAME_OF_SIGNAL : 0;
		site->rule = ends_handler ? (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN }
					  : own->rule(own, &listed, inside);
		return ends_handler ? address : inside;
	}
	struct fde fde;
	bool has_fde = frame_table_find(module->frame_table, inside, &fde);
	if (has_fde && fde.is_signal_frame) {
		site->flags |= FRAME_OF_SIGNAL;
		/* The vDSO's table, where AArch64 has one, knows only of the frame record. */
		site->rule = is_in_signal_return(site, module->file, address)
				     ? (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN }
				     : unwind_rule_at(&fde, inside);
		return address;
	}
	if ((site->is_return && image_tables_is_planted_return(module->file, address)) ||
	    (module->coroutine_start.start <= inside && inside < module->coroutine_start.end)) {
		site->rule.kind = RULE_ENTRY;
		return inside;
	}
	if (has_fde && fde.end == address)
		site->flags |= FRAME_LAST_CALL;
	if (!has_fde || fde.end == address) {
		if (is_in_signal_return(site, module->file, address)) {
			site->flags |= FRAME_OF_SIGNAL;
			site->rule.kind = RULE_SIGNAL_RETURN;
			return address;
		}
		/* makecontext() and its kin plant a function's start as the last return address. */
		struct fde next;
		if (site->is_return && frame_table_find(module->frame_table, address, &next) &&
		    next.start == address && !follows_call(module->file, address)) {
			site->rule.kind = RULE_ENTRY;
			return address;
		}
	}
	if (has_fde)
		find_rule_in_fde(site, module->file, &fde, inside);
	else
		find_rule_without_fde(site, module, address);
	return inside;
}

static void describe_site(struct sites *sites, struct site *site, struct module *module)
{
	modules_load(sites->modules, module);
	if (!module->file) {
		site->location =
			add_location(sites, module->image, site->offset - site->is_return, false);
		return;
	}
	uint64_t address = image_file_address_of(module->file, site->offset - site->is_return) +
			   site->is_return;
	if (module->file->is_native)
		address = find_rule(site, module, address);
	site->location = add_location(sites, module->image, address, true);
	namer_request(sites->namer, site->location, module->names);
}

struct site *sites_get(struct sites *sites, const struct mapping *mapping, uint64_t pc,
		       bool is_return)
{
	struct module *module = mapping ? mapping->module : modules_anonymous(sites->modules);
	struct site key = {
		.offset = mapping ? pc - mapping->start + mapping->offset : pc,
		.module = module->id,
		.is_return = is_return,
	};
	struct site *site = table_row(&sites->table, table_intern(&sites->table, &key));
	if (!site->location)
		describe_site(sites, site, module);
	return site;
}

const struct site *sites_find(struct sites *sites, const struct mapping *mapping, uint64_t pc,
			      bool is_return)
{
	struct site key = { pc - mapping->start + mapping->offset, mapping->module->id,
			    .is_return = is_return };
	uint32_t id = table_find(&sites->table, &key);
	return id ? table_row(&sites->table, id) : NULL;
}

uint32_t sites_locate(struct sites *sites, struct module *module, uint64_t offset)
{
	struct code_block *block = table_row(&sites->code_blocks, sites->last_block);
	if (block->number != offset / CODE_BLOCK_SIZE || block->module != module->id) {
		sites->last_block = table_intern(
			&sites->code_blocks,
			&(struct code_block){ offset / CODE_BLOCK_SIZE, .module = module->id });
		block = table_row(&sites->code_blocks, sites->last_block);
	}
	uint32_t *location = &block->locations[offset % CODE_BLOCK_SIZE];
	if (*location)
		return *location;
	modules_load(sites->modules, module);
	*location = add_location(
		sites, module->image,
		module->file ? image_file_address_of(module->file, offset) : offset, module->file);
	if (module->file)
		namer_request(sites->namer, *location, module->names);
	return *location;
}

void sites_set_kernel_lookup(struct sites *sites, kernel_symbol_lookup *lookup, void *context)
{
	sites->kernel_lookup = lookup;
	sites->kernel_lookup_context = context;
}

bool sites_set_vmlinux(struct sites *sites, const char *path, const struct debug_search *search,
		       GError **error)
{
	g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
	g_autofree char *running = kernel_build_id();
	AUTO(image_file) file = image_file_open(whole_path);
	if (!file)
		return error_set(
			error, 0,
			"cannot use the vmlinux %s: it is missing, or no ELF file, as a compressed vmlinuz is not",
			path);
	if (!*running || !g_str_equal(file->build_id, running))
		return error_set(
			error, 0,
			"cannot use the vmlinux %s: its build id is not the running kernel's, %s",
			path, running);
	AUTO(frame_table) frame_table = image_tables_open(file);
	sites->vmlinux_names = image_names_new(file, frame_table, search, "");
	sites->vmlinux = g_steal_pointer(&file);
	return true;
}

static void name_in_kernel(struct sites *sites, uint32_t location, uint64_t address)
{
	struct profile *profile = sites->profile;
	g_autofree char *text =
		sites->kernel_lookup
			? g_strdup(sites->kernel_lookup(sites->kernel_lookup_context, address))
			: NULL;
	if (!text || !*text) {
		namer_request_in_kernel(sites->namer, location, address);
		return;
	}
	char *module = text;
	const char *name = kernel_tidy_name(strsep(&module, " "));
	struct function function = { .name = name, .image = sites->kernel_image };
	if (module)
		function.image =
			profile_add_image(profile, (struct image){ module, .kind = IMAGE_KERNEL });
	uint32_t frame =
		g_str_has_prefix(name, "0x")
			? profile_add_nameless_frame(profile, function.image, 0)
			: profile_add_frame(profile,
					    (struct frame){ .function = profile_add_function(
								    profile, function) });
	((struct location *)profile_change(profile, PROFILE_LOCATIONS, location))->frame = frame;
}

bool sites_lack_kernel_names(const struct sites *sites)
{
	return sites->kernel_image && !sites->kernel_is_visible;
}

uint32_t sites_in_kernel(struct sites *sites, uint64_t address)
{
	if (!sites->kernel_image) {
		struct image image = { .name = KERNEL_IMAGE_NAME, .kind = IMAGE_KERNEL };
		if (sites->vmlinux)
			image = (struct image){ KERNEL_IMAGE_NAME, sites->vmlinux->path,
						sites->vmlinux->build_id,
						sites->vmlinux->modified_ns, .kind = IMAGE_KERNEL };
		image.machine = machine_of_host();
		sites->kernel_image = profile_add_image(sites->profile, image);
		sites->kernel_text_start = kernel_linked_text_start(sites->vmlinux);
		sites->kernel_is_visible = kernel_find_slide(&sites->kernel_slide);
	}
	/* What the kernel hides from this user stays out of the file too. */
	struct site key = {
		.offset = sites->kernel_is_visible ? address : 0,
		.module = KERNEL_MODULE_ID,
	};
	struct site *site = table_row(&sites->table, table_intern(&sites->table, &key));
	if (!site->location) {
		uint64_t stored = kernel_address_to_store(key.offset, sites->kernel_slide,
							  sites->kernel_text_start);
		site->location =
			add_location(sites, sites->kernel_image, stored, sites->kernel_is_visible);
		if (sites->kernel_is_visible)
			name_in_kernel(sites, site->location, address);
		if (stored && sites->vmlinux && image_file_segment(sites->vmlinux, stored))
			namer_request(sites->namer, site->location, sites->vmlinux_names);
	}
	return site->location;
}
