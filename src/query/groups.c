#include "query/groups.h"

#include <inttypes.h>
#include <string.h>

#include "profile/machines.h"
#include "profile/series_files.h"
#include "query/titles.h"

const char *const grouping_names[] = {
	"function", "image", "file",	"line",	   "address", "process",
	"thread",   "cpu",   "program", "command", NULL,
};

enum grouping grouping_parse(const char *text, const char *const *names)
{
	if (text && !g_strv_contains(names, text))
		return BY_LABEL;
	enum grouping by = BY_FUNCTION;
	while (text && !g_str_equal(text, grouping_names[by]))
		by++;
	return by;
}

const char *groups_heading(const struct groups *groups)
{
	return groups->by == BY_LABEL ? groups->profile->row_label : grouping_names[groups->by];
}

/* Row 0 of each table holds the profile's own empty string, so equal keys are equal bytes. */
static struct group blank_group(const struct groups *groups, const char *name)
{
	const char *empty = profile_source(groups->profile, 0)->path;
	return (struct group){
		.name = *name ? name : profile_string(groups->profile, PROFILE_UNKNOWN_NAME),
		.image = empty,
		.file = empty,
		.function = empty,
		.within = empty,
	};
}

G_GNUC_PRINTF(2, 3)
static struct group named_group(const struct groups *groups, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *name = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return blank_group(groups, profile_string(groups->profile, name));
}

static uint32_t intern(struct groups *groups, struct group group)
{
	uint32_t id = table_intern(&groups->table, &group);
	struct group *stored = table_row(&groups->table, id);
	if (stored->within != group.within)
		stored->within = profile_source(groups->profile, 0)->path;
	return id;
}

static bool goes_by_location(enum grouping by)
{
	return by == BY_IMAGE || by == BY_ADDRESS;
}

struct groups *groups_new(struct profile *profile, enum grouping by)
{
	struct groups *groups = g_new0(struct groups, 1);
	groups->profile = profile;
	groups->by = by;
	groups->mixes_machines = machines_are_mixed(profile);
	groups->known = g_array_new(false, true, sizeof(uint32_t));
	table_init(&groups->table, sizeof(struct group), offsetof(struct group, within));
	*(struct group *)table_row(&groups->table, 0) = blank_group(groups, "");

	struct group cut = named_group(groups, PROFILE_CUT_NAME);
	cut.cut = true;
	intern(groups, cut);
	intern(groups, blank_group(groups, ""));
	return groups;
}

void groups_free(struct groups *groups)
{
	table_deinit(&groups->table);
	g_array_unref(groups->known);
	g_free(groups);
}

int groups_compare(const struct group *a, const struct group *b)
{
	int order = strcmp(a->name, b->name);
	order = order ? order : strcmp(a->image, b->image);
	order = order ? order : strcmp(a->file, b->file);
	return order ? order : (a->owner > b->owner) - (a->owner < b->owner);
}

/* Other tools leave a symbol's version in its name: memcpy@@GLIBC_2.14, but not memcpy@plt. */
static int length_without_version(const char *name)
{
	const char *at = strrchr(name, '@');
	bool versioned = at && at > name + 1 && g_ascii_isupper(at[1]) &&
			 !at[1 + strspn(at + 1, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.")] &&
			 (at[-1] == '@' || strchr(at, '_'));
	return (int)(versioned ? (size_t)(at - name) - (at[-1] == '@') : strlen(name));
}

static struct group line_group(const struct groups *groups, const struct frame *frame,
			       const char *file)
{
	const char *function = profile_function(groups->profile, frame->function)->name;
	bool known = *file && frame->line;
	struct group group = known ? named_group(groups, "%s:%u", file, frame->line)
				   : named_group(groups, "%s:?", function);
	group.file = file;
	group.line = known ? frame->line : 0;
	group.within = function;
	return group;
}

/* Different builds of a program may have folded a function with different others. */
static void add_other_names(struct groups *groups, struct group *group,
			    const struct function *function)
{
	if (*function->linkage_name)
		group->linkage_name = function->linkage_name;
	if (!*function->aliases || function->aliases == group->aliases)
		return;
	g_autofree char *both = g_strjoin("\n", function->aliases, group->aliases, NULL);
	g_auto(GStrv) names = g_strsplit(both, "\n", -1);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GString) text = g_string_new(NULL);
	for (char **name = names; *name; name++) {
		if (**name && g_hash_table_add(seen, *name))
			g_string_append_printf(text, "%s%s", text->len ? "\n" : "", *name);
	}
	group->aliases = text->len ? profile_string(groups->profile, text->str) : NULL;
}

/* The same offset in the builds for two processors is unrelated code. */
static void tell_machine(const struct groups *groups, struct group *group,
			 const struct image *image)
{
	if (groups->mixes_machines)
		group->name = named_group(groups, "%s%s", group->name, machine_suffix(image)).name;
}

static uint32_t group_frame(struct groups *groups, const struct frame *frame)
{
	const struct profile *profile = groups->profile;
	const struct function *function = profile_function(profile, frame->function);
	const struct image *image = profile_image(profile, function->image);
	if (image->kind == IMAGE_CUT)
		return GROUP_CUT;
	const char *file =
		profile_source(profile, frame->source ? frame->source : function->source)->path;

	struct group group;
	if (groups->by == BY_NAME) {
		group = named_group(groups, "%.*s", length_without_version(function->name),
				    function->name);
	} else if (groups->by == BY_FILE) {
		group = blank_group(groups, file);
		group.file = file;
	} else if (groups->by == BY_LINE) {
		group = line_group(groups, frame, file);
	} else {
		group = blank_group(groups, function->name);
		group.file = profile_source(profile, function->source)->path;
	}
	if (function->is_nameless && groups->by != BY_FILE)
		tell_machine(groups, &group, image);
	if (groups->by != BY_NAME)
		group.image = image->name;
	group.kernel = image->kind == IMAGE_KERNEL;
	uint32_t id = intern(groups, group);
	if (groups->by != BY_FILE && groups->by != BY_LINE)
		add_other_names(groups, table_row(&groups->table, id), function);
	return id;
}

static uint32_t group_location(struct groups *groups, const struct location *location)
{
	const struct profile *profile = groups->profile;
	const struct image *image =
		profile_image(profile, groups->by == BY_IMAGE ? profile_owner_of(profile, location)
							      : location->image);
	if (image->kind == IMAGE_CUT)
		return GROUP_CUT;
	struct group group = blank_group(groups, image->name);
	if (groups->by == BY_ADDRESS) {
		const struct frame *frame = profile_frame(profile, location->frame);
		if (image->kind != IMAGE_SCRIPT)
			group = named_group(groups, "%s+0x%" PRIx64, group.name, location->address);
		group.function = profile_function(profile, frame->function)->name;
		group.within = group.function;
		group.address = location->address;
		group.file = profile_source(profile, frame->source)->path;
		group.line = frame->line;
	}
	tell_machine(groups, &group, image);
	group.image = image->name;
	group.kernel = image->kind == IMAGE_KERNEL;
	return intern(groups, group);
}

static inline uint32_t *known_group(struct groups *groups, uint32_t id)
{
	if (id >= groups->known->len)
		g_array_set_size(groups->known, id + 1);
	return &g_array_index(groups->known, uint32_t, id);
}

uint32_t groups_of_frame(struct groups *groups, uint32_t frame)
{
	const struct frame *row = profile_frame(groups->profile, frame);
	bool by_place = groups->by == BY_FILE || groups->by == BY_LINE;
	uint32_t *group = known_group(groups, by_place ? frame : row->function);
	if (!*group)
		*group = group_frame(groups, row);
	return *group;
}

size_t groups_of_location(struct groups *groups, uint32_t location,
			  uint32_t chain[PROFILE_MAX_INLINE_DEPTH])
{
	const struct location *row = profile_location(groups->profile, location);
	if (goes_by_location(groups->by)) {
		uint32_t *group = known_group(groups, location);
		if (!*group)
			*group = group_location(groups, row);
		chain[0] = *group;
		return 1;
	}
	size_t count = 0;
	uint32_t frame = row->frame;
	do {
		chain[count++] = groups_of_frame(groups, frame);
		frame = profile_frame(groups->profile, frame)->caller;
	} while (frame && count < PROFILE_MAX_INLINE_DEPTH);
	return count;
}

uint32_t groups_outermost(struct groups *groups, uint32_t location)
{
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	return chain[groups_of_location(groups, location, chain) - 1];
}

enum sample_column groups_owner_column(const struct groups *groups)
{
	return groups->by == BY_CPU ? SAMPLE_CPU : SAMPLE_THREAD;
}

uint32_t groups_of_process(struct groups *groups, uint32_t id)
{
	struct profile *profile = groups->profile;
	const struct process *process = profile_process(profile, id);
	const char *name = groups->by == BY_COMMAND ? title_of_process(profile, id) : process->name;
	if (groups->by == BY_LABEL) {
		g_autofree char *key = g_strconcat(SERIES_LABEL_PREFIX, profile->row_label, NULL);
		name = profile_find_label(profile, process->labels, key) ?: "";
	}
	return intern(groups, blank_group(groups, name));
}

char **groups_shorten_commands(const struct groups *groups, size_t width)
{
	if (groups->by != BY_COMMAND)
		return NULL;
	g_autofree const char **titles = g_new(const char *, groups->table.count);
	for (uint32_t id = 0; id < groups->table.count; id++)
		titles[id] = groups_get(groups, id)->name;
	return titles_shorten(titles, groups->table.count, width);
}

uint32_t groups_of_owner(struct groups *groups, uint32_t id)
{
	if (!id)
		return GROUP_UNKNOWN;
	struct group group;
	if (groups->by == BY_CPU) {
		group = named_group(groups, "cpu%u", id - 1);
		group.owner = id;
		return intern(groups, group);
	}
	const struct thread *thread = profile_thread(groups->profile, id);
	if (groups->by != BY_PROCESS && groups->by != BY_THREAD)
		return groups_of_process(groups, thread->process);
	const struct process *process = profile_process(groups->profile, thread->process);
	bool by_thread = groups->by == BY_THREAD;
	group = blank_group(groups, by_thread && *thread->name ? thread->name : process->name);
	group.owner = by_thread ? id : thread->process;
	return intern(groups, group);
}

static const char *shown_file(const struct groups *groups, uint32_t id, bool whole_path)
{
	const char *path = groups_get(groups, id)->file;
	const char *slash = strrchr(path, '/');
	return slash && !whole_path ? profile_string(groups->profile, slash + 1) : path;
}

/* Static functions in different files may share a name. So may the files, in different folders. */
const char **groups_find_telling_files(const struct groups *groups)
{
	struct naming {
		const char *name;
		const char *image;
		const char *file;
		uint32_t group;
	};
	const char **files = g_new0(const char *, groups->table.count);
	for (int pass = 0; groups->by == BY_FUNCTION && pass < 2; pass++) {
		SCOPED(table) namings;
		table_init(&namings, sizeof(struct naming), offsetof(struct naming, group));
		table_for_each(id, &groups->table) {
			const struct group *group = groups_get(groups, id);
			struct naming key = { group->name, group->image, files[id], id };
			const struct naming *first =
				table_row(&namings, table_intern(&namings, &key));
			if (first->group == id)
				continue;
			files[first->group] = shown_file(groups, first->group, pass);
			files[id] = shown_file(groups, id, pass);
		}
	}
	return files;
}
