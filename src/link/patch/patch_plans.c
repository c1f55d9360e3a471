#include "link/patch/patch_plans.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/patch/borrowed_epilogue.h"
#include "os/proc_files.h"
#include "symbols/debug_file.h"

#define ALWAYS UINT32_MAX

static const struct {
	int number;
	uint32_t features; /* any of which needs it */
	bool is_for_go;	   /* whose stacks have no room for our frames at any other */
} wanted_calls[] = {
	{ SYS_mmap, .features = ALWAYS },
	{ SYS_munmap, .features = ALWAYS },
	{ SYS_mlockall, .features = ALWAYS },
	{ SYS_execve, .features = ALWAYS },
	{ SYS_execveat, .features = ALWAYS },
	{ SYS_prctl, .features = ALWAYS },
	{ SYS_seccomp, .features = ALWAYS },
	{ SYS_mremap, .features = AGENT_HEAP },
	{ SYS_brk, .features = AGENT_HEAP },
	{ SYS_exit_group, .features = AGENT_HEAP },
	{ SYS_rt_sigaction, .features = AGENT_TIMER | AGENT_LEAKS },
	{ SYS_sigaltstack, .features = AGENT_TIMER | AGENT_LEAKS },
	{ SYS_clone, .features = AGENT_TIMER | AGENT_LEAKS, .is_for_go = true },
	{ SYS_clone3, .features = AGENT_TIMER | AGENT_LEAKS },
	{ PATCH_CALL_FORK, .features = AGENT_TIMER | AGENT_LEAKS },
	{ PATCH_CALL_VFORK, .features = AGENT_TIMER },
	{ SYS_rt_sigpending, .features = AGENT_TIMER },
	{ SYS_rt_sigtimedwait, .features = AGENT_TIMER },
	{ SYS_signalfd4, .features = AGENT_TIMER },
};

struct known_image {
	struct image_allocators allocators;
	GArray *system_calls; /* of struct patch_point; NULL until they are needed */
	struct segment segments[IMAGE_FILE_MAX_SEGMENTS];
	uint64_t epilogue;
	enum image_role role;
	bool is_readable;
	bool has_system_calls; /* it stands for the C library */
	bool is_go;
};

static void free_image(void *pointer)
{
	struct known_image *image = pointer;
	if (image->allocators.points)
		image_allocators_deinit(&image->allocators);
	g_clear_pointer(&image->system_calls, g_array_unref);
	g_free(image);
}

void patch_plans_init(struct patch_plans *plans, struct recording *recording,
		      const struct agent_settings *settings, GArray *named)
{
	*plans = (struct patch_plans){ .recording = recording,
				       .settings = settings,
				       .named = named,
				       .images = g_hash_table_new_full(NULL, NULL, NULL,
								       free_image) };
}

void patch_plans_deinit(struct patch_plans *plans)
{
	g_clear_pointer(&plans->images, g_hash_table_unref);
}

static enum image_role role_of(const struct image_file *file, bool is_program)
{
	const char *soname = file->soname ?: "";
	if (g_str_has_prefix(soname, "ld-linux"))
		return IMAGE_LOADER;
	if (allocators_is_libc(file->path, file->soname))
		return IMAGE_LIBC;
	return is_program ? IMAGE_PROGRAM : IMAGE_OTHER;
}

static void find_allocators(struct patch_plans *plans, const struct module *module,
			    const struct image_file *file, struct known_image *image)
{
	bool is_program = image->role == IMAGE_PROGRAM;
	image_allocators_init(&image->allocators, file, file, is_program, plans->named);
	if (image->allocators.has_symbols || !(is_program || plans->named->len))
		return;
	struct debug_search local = { .folders = plans->recording->search.folders };
	AUTO(image_file) symbols = debug_file_find(&local, module->root ?: "", file);
	if (!symbols)
		return;
	image_allocators_deinit(&image->allocators);
	image_allocators_init(&image->allocators, file, symbols, is_program, plans->named);
}

static void read_image(struct patch_plans *plans, const struct module *module, bool is_program,
		       struct known_image *image)
{
	AUTO(image_file) file = module_open_file(module);
	if (!file && allocators_is_libc(module->path, NULL))
		image->role = IMAGE_LIBC;
	if (!file || !file->is_native)
		return;
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	image->is_readable = true;
	image->is_go = image_file_section(elf, ".go.buildinfo", &header);
	image->role = role_of(file, is_program);
	/* Before 2.34, glibc has some of them in its library of threads. */
	image->has_system_calls = image->role == IMAGE_LOADER || image->role == IMAGE_LIBC ||
				  (is_program && (!file->has_interpreter || image->is_go)) ||
				  !g_strcmp0(file->soname, "libpthread.so.0");
	/* Such an image is never unloaded. Only functions that the user names may throw. */
	if (image->has_system_calls && plans->named->len)
		image->epilogue = borrowed_epilogue_find(file);
	memcpy(image->segments, file->segments, sizeof(image->segments));
	if (plans->settings->features & AGENT_HEAP)
		find_allocators(plans, module, file, image);
	if (image->role == IMAGE_OTHER && image->allocators.has_own_names)
		image->role = IMAGE_ALLOCATOR;
}

static bool is_wanted(const struct patch_plans *plans, int number, bool is_go)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted_calls); i++) {
		if (wanted_calls[i].number == number)
			return wanted_calls[i].features & plans->settings->features &&
			       (!is_go || wanted_calls[i].is_for_go);
	}
	return number < 0 && !is_go;
}

void patch_plans_choose_system_calls(const struct patch_plans *plans, struct patch_table *table)
{
	memset(table->system_calls, 0, sizeof(table->system_calls));
	for (int number = 0; number < PATCH_SYSTEM_CALLS; number++)
		table->system_calls[number / 64] |= (uint64_t)is_wanted(plans, number, false)
						    << number % 64;
}

static void add_if_mapped(struct patch_plan *plan, struct patch_point *point)
{
	uint64_t site = patch_point_site(point) + plan->bias;
	if (plan->mapping.start <= site && site < plan->mapping.end)
		g_ptr_array_add(plan->points, point);
}

static void add_system_calls(const struct patch_plans *plans, const struct module *module,
			     struct known_image *image, struct patch_plan *plan)
{
	if (!image->system_calls) {
		image->system_calls = g_array_new(false, false, sizeof(struct patch_point));
		AUTO(image_file) file = module_open_file(module);
		if (file)
			patch_points_at_system_calls(file, image->system_calls);
	}
	for (size_t i = 0; i < image->system_calls->len; i++) {
		struct patch_point *point =
			&g_array_index(image->system_calls, struct patch_point, i);
		if (is_wanted(plans, point->number, image->is_go))
			add_if_mapped(plan, point);
	}
}

static bool leaves_exports(const struct known_image *image, enum patch_scope scope)
{
	return scope != SCOPE_FREESTANDING &&
	       (image->role == IMAGE_LIBC ||
		(image->role == IMAGE_OTHER && scope == SCOPE_PRELOADED_START));
}

static void add_functions(const struct known_image *image, enum patch_scope scope,
			  struct patch_plan *plan)
{
	const struct image_allocators *found = &image->allocators;
	for (size_t i = 0; found->points && i < found->points->len; i++) {
		struct patch_point *point = &g_array_index(found->points, struct patch_point, i);
		bool rounds = point->shape.flags & SHAPE_ROUNDS;
		if (rounds ? scope != SCOPE_FREESTANDING
			   : point->is_standard_export && leaves_exports(image, scope))
			continue;
		add_if_mapped(plan, point);
		plan->has_allocator |= !rounds;
	}
	if (found->points && found->obstacles->len &&
	    (plan->has_allocator || !leaves_exports(image, scope)))
		plan->obstacles = found->obstacles->str;
}

/* Fails for a mapping that is not of the image's code, as a loader's first may be. */
static bool find_bias(const struct known_image *image, const struct proc_mapping *mapping,
		      uint64_t *bias)
{
	for (size_t i = 0; i < G_N_ELEMENTS(image->segments); i++) {
		const struct segment *segment = &image->segments[i];
		if (segment->executable && mapping->offset < segment->offset + segment->size &&
		    mapping->offset >= (segment->offset & -(uint64_t)getpagesize())) {
			*bias = mapping->start - mapping->offset + segment->offset -
				segment->address;
			return true;
		}
	}
	return false;
}

static struct link_range extent_of(const struct known_image *image, uint64_t bias)
{
	uint64_t end = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(image->segments); i++)
		end = MAX(end, image->segments[i].address + image->segments[i].size);
	return (struct link_range){ .start = image->segments[0].address + bias, .end = end + bias };
}

static void plan_mapping(struct patch_plans *plans, const struct module *module,
			 const struct proc_mapping *mapping, bool is_program,
			 enum patch_scope scope, GArray *result)
{
	void *key = GUINT_TO_POINTER(module->id);
	struct known_image *image = g_hash_table_lookup(plans->images, key);
	if (!image) {
		g_hash_table_insert(plans->images, key, image = g_new0(struct known_image, 1));
		read_image(plans, module, is_program, image);
	}
	struct patch_plan plan = { .mapping = { mapping->start, mapping->end },
				   .role = image->role,
				   .points = g_ptr_array_new() };
	if (find_bias(image, mapping, &plan.bias)) {
		plan.image = extent_of(image, plan.bias);
		plan.epilogue = image->epilogue ? image->epilogue + plan.bias : 0;
		add_functions(image, scope, &plan);
		if (scope == SCOPE_FREESTANDING && image->has_system_calls)
			add_system_calls(plans, module, image, &plan);
	}
	plan.may_hide_allocator =
		!image->is_readable || (is_program && !image->allocators.has_symbols);
	plan.is_go = image->is_go && is_program;
	if (plan.points->len || plan.obstacles || plan.may_hide_allocator || plan.is_go)
		g_array_append_val(result, plan);
	else
		g_ptr_array_unref(plan.points);
}

static void clear_plan(void *plan)
{
	g_ptr_array_unref(((struct patch_plan *)plan)->points);
}

GArray *patch_plans_for(struct patch_plans *plans, struct code_list *code, uint64_t address,
			enum patch_scope scope)
{
	GArray *result = g_array_new(false, false, sizeof(struct patch_plan));
	g_array_set_clear_func(result, clear_plan);
	g_autofree char *program = address ? NULL : proc_files_program(code->pid);
	const struct proc_mapping *only = code_list_find(code, address ?: UINT64_MAX, true);
	for (size_t i = 0; i < code->mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(code->mappings, struct proc_mapping, i);
		if ((address && mapping != only) || !mapping->inode || mapping->is_shared ||
		    strstr(mapping->path, AGENT_FILE_NAME))
			continue;
		struct module *module = code_list_hold_module(code, mapping);
		if (!module->is_anonymous)
			plan_mapping(plans, module, mapping, !g_strcmp0(program, mapping->path),
				     scope, result);
		module->mapping_count--;
	}
	return result;
}
