#include "recording/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/roots.h"
#include "runtimes/image_tables.h"
#include "runtimes/python/greenlet.h"
#include "symbols/ranges.h"

#define ANONYMOUS_NAME "[anonymous]"
/* Past this many, modules that nobody maps any more are closed. */
#define MAX_IDLE_MODULES 256
#define DESCRIPTORS_PER_MODULE 4
/* For a new module, and for those that are open and not read yet. */
#define SPARE_DESCRIPTORS (DESCRIPTORS_PER_MODULE + 2)

struct modules {
	struct profile *profile;
	const struct debug_search *search;
	struct roots *roots;
	GPtrArray *all;
	GHashTable *by_inode; /* the latest module of each file */
	GHashTable *by_image; /* the latest that could be read */
	struct module *anonymous;
	struct module *vdso;
	uint32_t last_id;
	size_t sweep_at;
	void (*release)(void *context);
	void *release_context;
};

static guint hash_inode(const void *module)
{
	return ((const struct module *)module)->inode;
}

static gboolean same_inode(const void *left_pointer, const void *right_pointer)
{
	const struct module *left = left_pointer;
	const struct module *right = right_pointer;
	return left->inode == right->inode && left->device == right->device &&
	       left->archive == right->archive && (!left->archive || left->base == right->base);
}

static void free_module(void *pointer)
{
	struct module *module = pointer;
	g_clear_pointer(&module->python, python_image_free);
	g_clear_pointer(&module->names, image_names_free);
	g_clear_pointer(&module->frame_table, frame_table_free);
	g_clear_pointer(&module->file, image_file_free);
	g_clear_pointer(&module->parked, image_file_free);
	g_clear_pointer(&module->copy, image_file_free);
	if (module->fd >= 0)
		close(module->fd);
	g_free(module->root);
	g_free(module->path);
	g_free(module);
}

static struct module *add_module(struct modules *modules, const char *path)
{
	struct module *module = g_new0(struct module, 1);
	module->id = ++modules->last_id;
	module->fd = -1;
	module->path = g_strdup(path);
	g_ptr_array_add(modules->all, module);
	return module;
}

static size_t descriptor_limit(void)
{
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static size_t idle_allowance(void)
{
	return MIN(MAX_IDLE_MODULES, descriptor_limit() / DESCRIPTORS_PER_MODULE);
}

static bool has_spare_descriptors(void)
{
	int spare[SPARE_DESCRIPTORS];
	size_t count = 0;
	while (count < SPARE_DESCRIPTORS &&
	       (spare[count] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	for (size_t i = 0; i < count; i++)
		close(spare[i]);
	return count == SPARE_DESCRIPTORS;
}

struct modules *modules_new(struct profile *profile, const struct debug_search *search)
{
	struct modules *modules = g_new0(struct modules, 1);
	modules->profile = profile;
	modules->search = search;
	modules->roots = roots_new();
	modules->all = g_ptr_array_new_with_free_func(free_module);
	modules->by_inode = g_hash_table_new(hash_inode, same_inode);
	modules->by_image = g_hash_table_new(NULL, NULL);
	modules->sweep_at = idle_allowance();
	modules->anonymous = add_module(modules, ANONYMOUS_NAME);
	modules->anonymous->is_anonymous = true;
	modules->anonymous->mapping_count = 1;
	modules->vdso = add_module(modules, VDSO_PATH);
	modules->vdso->mapping_count = 1;
	return modules;
}

void modules_free(struct modules *modules)
{
	g_hash_table_unref(modules->by_inode);
	g_hash_table_unref(modules->by_image);
	g_ptr_array_unref(modules->all);
	roots_free(modules->roots);
	g_free(modules);
}

void modules_set_release(struct modules *modules, void (*release)(void *context), void *context)
{
	modules->release = release;
	modules->release_context = context;
}

void modules_tick(struct modules *modules)
{
	roots_expire(modules->roots);
}

void modules_hold_root(struct modules *modules, uint32_t pid)
{
	roots_hold(modules->roots, pid);
}

struct module *modules_anonymous(struct modules *modules)
{
	return modules->anonymous;
}

static void sweep(struct modules *modules)
{
	for (size_t i = modules->all->len; i--;) {
		struct module *module = modules->all->pdata[i];
		if (module->mapping_count)
			continue;
		if (g_hash_table_lookup(modules->by_inode, module) == module)
			g_hash_table_remove(modules->by_inode, module);
		if (g_hash_table_lookup(modules->by_image, GUINT_TO_POINTER(module->image)) ==
		    module)
			g_hash_table_remove(modules->by_image, GUINT_TO_POINTER(module->image));
		g_ptr_array_remove_index_fast(modules->all, i);
	}
	modules->sweep_at = modules->all->len + idle_allowance() / 2;
}

static void make_room(struct modules *modules)
{
	if (modules->all->len < modules->sweep_at && has_spare_descriptors())
		return;
	sweep(modules);
	if (modules->release && !has_spare_descriptors())
		modules->release(modules->release_context);
}

static bool look_again(const struct modules *modules, const struct module *module,
		       const struct map_event *event, struct stat *status)
{
	if (!module->parked)
		return module->fd >= 0 && !fstat(module->fd, status);
	int fd = mapped_file_open(event, roots_list(modules->roots), status);
	return fd >= 0 && !close(fd);
}

static struct image_source in_memory(const struct map_event *event, struct mapped_header header)
{
	return (struct image_source){ .pid = event->pid, .start = header.address };
}

/* A deleted file's inode number may have gone to another. */
static bool is_copy_current(const struct module *module, const struct map_event *event)
{
	struct mapped_header header = mapped_file_find_header(event);
	return header.address && header.offset == module->base &&
	       image_copy_is_current(module->copy, in_memory(event, header));
}

/* A file's content can change, and the inode of a parked one can come to be another file's. */
static bool still_serves(const struct modules *modules, struct module *module,
			 const struct map_event *event)
{
	if (event->time && event->time < module->unchanged_at)
		return true;
	if (module->copy)
		return is_copy_current(module, event);
	if (module->is_anonymous && module->searched_pid == event->pid)
		return true;
	int64_t time = clock_now();
	struct stat now;
	if (!look_again(modules, module, event, &now))
		return false;
	bool is_unchanged = image_file_same_content(&module->status, &now) &&
			    (!now.st_nlink ||
			     !memcmp(&now.st_ctim, &module->status.st_ctim, sizeof(now.st_ctim)));
	if (is_unchanged)
		module->unchanged_at = time;
	return is_unchanged || mapped_file_changed_since(event, now.st_ctim);
}

/*
 * A new descriptor is the lowest that is free, so its number tells how many are taken. A large file
 * is parked later, since nothing then keeps it from being deleted.
 */
static bool is_short_of_descriptors(const struct module *module)
{
	size_t limit = descriptor_limit();
	return module->fd >= 0 &&
	       (size_t)module->fd >=
		       (image_file_is_small(&module->status) ? limit / 2 : limit / 3 * 2);
}

static void park(struct module *module, uint32_t pid)
{
	g_autofree char *in_root = g_strconcat(module->root ?: "", module->path, NULL);
	g_autofree char *in_process = g_strdup_printf("/proc/%u/root%s", pid, module->path);
	g_autofree char *program = g_strdup_printf("/proc/%u/exe", pid);
	module->parked = image_file_new(module->fd, module->path);
	module->fd = -1;
	if (module->parked)
		image_file_park(module->parked,
				(char *[]){ module->path, in_root, in_process, program, NULL });
}

/* No file has such a path, so none is ever taken for the member. */
static void set_base(struct module *module, uint64_t base)
{
	g_autofree char *archive = module->path;
	module->base = base;
	module->path = base ? g_strdup_printf("%s@0x%" PRIx64, archive, base) : g_strdup(archive);
}

static void set_copy(struct module *module, struct image_file *copy)
{
	module->copy = copy;
	if (copy)
		module->status = copy->status;
	if (copy && (size_t)copy->fd >= descriptor_limit() / 2 &&
	    image_file_is_small(&copy->status))
		image_file_park(copy, (char *[]){ NULL });
}

static void copy_from_process(struct module *module, const struct map_event *event)
{
	struct mapped_header header = mapped_file_find_header(event);
	module->searched_pid = event->pid;
	if (!header.address)
		return;
	set_base(module, header.offset);
	set_copy(module, image_copy_loaded(in_memory(event, header), module->base, module->path));
	module->lacks_sections = module->copy;
}

static struct module *get_file(struct modules *modules, const struct map_event *event)
{
	struct module key = { .device = event->device, .inode = event->inode };
	struct module *module = g_hash_table_lookup(modules->by_inode, &key);
	if (module && still_serves(modules, module, event))
		return module;

	const char *root = roots_hold(modules->roots, event->pid);
	make_room(modules);
	module = add_module(modules, event->path);
	module->device = event->device;
	module->inode = event->inode;
	module->root = g_strdup(root ?: *roots_list(modules->roots));
	module->fd = mapped_file_open(event, roots_list(modules->roots), &module->status);
	if (module->fd < 0)
		copy_from_process(module, event);
	else
		module->loaded_size =
			image_copy_measure((struct image_source){ .fd = module->fd }, 0)
				.loaded_size;
	if (is_short_of_descriptors(module))
		park(module, event->pid);
	g_hash_table_add(modules->by_inode, module);
	/* Only reading it tells whether it holds generated code. */
	if (!module_is_elf(module) && g_str_has_prefix(module->path, "/memfd:"))
		modules_load(modules, module);
	return module;
}

static struct module *add_relative(struct modules *modules, const struct module *origin)
{
	struct module *module = add_module(modules, origin->path);
	module->device = origin->device;
	module->inode = origin->inode;
	module->root = g_strdup(origin->root);
	return module;
}

void modules_take_whole_file(struct modules *modules, const struct module *module,
			     struct image_source source)
{
	AUTO(image_file) copy = image_copy_whole(source, module->base, module->path);
	if (!module->lacks_sections || !copy || (uint64_t)copy->status.st_size < source.size)
		return;
	struct module *whole = add_relative(modules, module);
	whole->base = module->base;
	set_copy(whole, g_steal_pointer(&copy));
	g_hash_table_add(modules->by_inode, whole);
}

static struct module *get_member(struct modules *modules, struct module *archive, uint64_t base)
{
	struct module key = { .device = archive->device,
			      .inode = archive->inode,
			      .archive = archive->id,
			      .base = base };
	struct module *member = g_hash_table_lookup(modules->by_inode, &key);
	if (member)
		return member;
	member = add_relative(modules, archive);
	member->archive = archive->id;
	set_base(member, base);
	set_copy(member, image_copy_whole((struct image_source){ .fd = archive->fd, .start = base },
					  base, member->path));
	g_hash_table_add(modules->by_inode, member);
	return member;
}

struct module *modules_get(struct modules *modules, const struct map_event *event)
{
	/* Ours is a copy of every 64-bit process's vDSO, and those lie high. */
	if (g_str_equal(event->path, VDSO_PATH) && event->start > UINT32_MAX)
		return modules->vdso;
	if (!mapped_file_is_path(event->path))
		return modules->anonymous;
	struct module *module = get_file(modules, event);
	/* The offset of moved code wraps around if its huge page starts before its file would. */
	bool may_be_member =
		module->fd >= 0 && (int64_t)event->offset >= (int64_t)module->loaded_size;
	uint64_t base =
		may_be_member ? archive_find_member(&module->search, module->fd, event->offset) : 0;
	return base ? get_member(modules, module, base) : module;
}

static struct image_file *read_own_vdso(void)
{
	const Elf64_Ehdr *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
	if (!header)
		return NULL;
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	return image_file_from_bytes(header, size, VDSO_PATH);
}

/* The file may need a descriptor of its own; if they are short by now, it gets none. */
static struct image_file *read_mapped_file(const struct module *module)
{
	if (module->copy)
		return image_file_ref(module->copy);
	if (module->parked)
		return image_file_same_content(&module->status, &module->parked->status)
			       ? image_file_ref(module->parked)
			       : NULL;
	AUTO(image_file)
	file = image_file_new_guarded(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), module->path);
	struct stat now;
	if (!file || fstat(module->fd, &now) || !image_file_same_content(&module->status, &now))
		return NULL;
	if ((size_t)file->fd >= descriptor_limit() / 2) {
		g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", module->fd);
		image_file_park(file, (char *[]){ held, module->path, NULL });
	}
	return g_steal_pointer(&file);
}

struct image_file *module_open_file(const struct module *module)
{
	if (module->file || module->copy || module->parked)
		return image_file_ref(module->file ?: module->copy ?: module->parked);
	return image_file_new(fcntl(module->fd, F_DUPFD_CLOEXEC, 0), module->path);
}

bool module_is_unread_python(struct module *module)
{
	if (module->is_python_known || !python_image_may_be(&module->status))
		return false;
	AUTO(image_file) file = module_open_file(module);
	module->is_python_known = !file || !python_image_is_likely(file);
	return !module->is_python_known;
}

const struct python_image *module_python(struct module *module)
{
	if (!module->is_python_known && python_image_may_be(&module->status)) {
		AUTO(image_file) file = module_open_file(module);
		module->python = file ? python_image_new(file) : NULL;
	}
	module->is_python_known = true;
	return module->python;
}

static void list_interpreter(struct profile *profile, const struct module *module)
{
	for (size_t i = 0; i < module->python->own_code->len; i++) {
		const struct range *range = ranges_at(module->python->own_code, i);
		profile_add_interpreter(profile, (struct interpreter){ range->start, range->end,
								       .image = module->image });
	}
}

/* "libz.so.1" rather than "libz.so.1.2.13": that is the name in ldd, and it survives upgrades. */
static char *short_name(const struct module *module)
{
	g_autofree char *name = g_path_get_basename(module->path);
	const char *soname = module->file ? module->file->soname : NULL;
	return g_strdup(soname && (module->base || g_str_has_prefix(name, soname)) ? soname : name);
}

void modules_load(struct modules *modules, struct module *module)
{
	if (module->image)
		return;
	module->file = module == modules->vdso ? read_own_vdso() : read_mapped_file(module);
	/* Some compilers of generated code map it from a file in memory. */
	if (!module->file && g_str_has_prefix(module->path, "/memfd:"))
		module->is_anonymous = true;

	g_autofree char *name =
		module->is_anonymous ? g_strdup(ANONYMOUS_NAME) : short_name(module);
	struct image image = {
		.name = name,
		.path = module->is_anonymous ? NULL : module->path,
		.kind = module->is_anonymous ? IMAGE_ANONYMOUS : IMAGE_USER,
	};
	if (module->file) {
		module->frame_table = image_tables_open(module->file);
		module->coroutine_start = greenlet_find_start(module->file);
		module->names = image_names_new(module->file, module->frame_table, modules->search,
						module->root ?: "");
		image.build_id = module->file->build_id;
		image.modified_ns = module->file->modified_ns;
		image.machine = module->file->machine;
	}
	module->image = profile_add_image(modules->profile, image);
	if (module->file)
		g_hash_table_insert(modules->by_image, GUINT_TO_POINTER(module->image), module);
	if (module->file && module_python(module))
		list_interpreter(modules->profile, module);
}

const struct image_file *modules_file_of(const struct modules *modules, uint32_t image)
{
	const struct module *module =
		g_hash_table_lookup(modules->by_image, GUINT_TO_POINTER(image));
	return module ? module->file : NULL;
}
