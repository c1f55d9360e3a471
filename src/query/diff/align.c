#include "query/diff/align.h"

#include <string.h>

#include "query/regroup.h"

/* The kernel keeps this much of a program's name. */
#define PROCESS_NAME_LENGTH 15

/* All the images of one name in one profile. */
struct binary {
	const char *name;
	/* not in the key */
	const char *build_id;
	int64_t modified_ns;
	const char *program; /* the name of the processes that ran it, or NULL */
	bool rebuilt;
	const struct binary *counterpart;
};

static void find_binaries(const struct profile *profile, struct table *binaries)
{
	g_autoptr(GHashTable) programs =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		const char *name = profile_process(profile, id)->name;
		g_hash_table_insert(programs, g_strndup(name, PROCESS_NAME_LENGTH), (char *)name);
	}

	table_init(binaries, sizeof(struct binary), offsetof(struct binary, build_id));
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		const struct image *image = profile_image(profile, id);
		g_autofree char *start = g_strndup(image->name, PROCESS_NAME_LENGTH);
		struct binary binary = {
			.name = image->name,
			.build_id = image->build_id,
			.modified_ns = image->modified_ns,
			.program = g_hash_table_lookup(programs, start),
		};
		if (*image->name)
			table_intern(binaries, &binary);
	}
}

enum likeness {
	SAME_NAME,
	SAME_BUILD_ID,
	SAME_LIBRARY, /* libfoo.so.1 and libfoo.so.2 */
	BOTH_PROGRAMS,
	LIKENESS_COUNT
};

/* What two binaries must share to be alike in this way; NULL if it does not apply. */
static char *likeness_key(const struct binary *binary, enum likeness likeness)
{
	const char *suffix = strstr(binary->name, ".so");
	if (binary->counterpart)
		return NULL;
	if (likeness == SAME_NAME)
		return g_strdup(binary->name);
	if (likeness == SAME_BUILD_ID)
		return *binary->build_id ? g_strdup(binary->build_id) : NULL;
	if (likeness == SAME_LIBRARY)
		return suffix ? g_strndup(binary->name, suffix - binary->name) : NULL;
	return binary->program ? g_strdup("") : NULL;
}

/* A key that several binaries have leads to NULL. */
static GHashTable *index_binaries(const struct table *binaries, enum likeness likeness)
{
	GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	table_for_each(id, binaries) {
		struct binary *binary = table_row(binaries, id);
		char *key = likeness_key(binary, likeness);
		if (key)
			g_hash_table_insert(index, key,
					    g_hash_table_contains(index, key) ? NULL : binary);
	}
	return index;
}

static bool differ(const struct binary *a, const struct binary *b)
{
	if (*a->build_id && *b->build_id)
		return !g_str_equal(a->build_id, b->build_id);
	return a->modified_ns && b->modified_ns && a->modified_ns != b->modified_ns;
}

static void pair_binaries(struct table *old, struct table *new, enum likeness likeness)
{
	g_autoptr(GHashTable) old_index = index_binaries(old, likeness);
	g_autoptr(GHashTable) new_index = index_binaries(new, likeness);
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, old_index);
	for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
		struct binary *a = value;
		struct binary *b = g_hash_table_lookup(new_index, key);
		if (!a || !b)
			continue;
		a->counterpart = b;
		b->counterpart = a;
		a->rebuilt = b->rebuilt = differ(a, b);
	}
}

static const struct binary *binary_of(struct table *binaries, const struct image *image)
{
	return table_row(binaries, table_find(binaries, &image->name));
}

/* Returns whether it joined the nameless code of any rebuilt image. */
static bool rename_nameless(struct profile *profile, struct table *binaries, bool is_old)
{
	bool joined = false;
	g_autofree const char **names =
		g_new0(const char *, profile_count(profile, PROFILE_FUNCTIONS));
	table_for_each(id, &profile->tables[PROFILE_FUNCTIONS]) {
		const struct function *function = profile_function(profile, id);
		const struct binary *binary =
			binary_of(binaries, profile_image(profile, function->image));
		if (!binary->counterpart || !function->is_nameless ||
		    !g_str_has_prefix(function->name, binary->name))
			continue;
		bool joins = binary->rebuilt && function->nameless_start;
		g_autofree char *name = g_strconcat(
			is_old ? binary->counterpart->name : binary->name,
			joins ? PROFILE_NAMELESS_JOINT "*" : function->name + strlen(binary->name),
			NULL);
		if (!g_str_equal(name, function->name))
			names[id] = profile_string(profile, name);
		joined |= joins;
	}
	regroup_rename(profile, names);
	return joined;
}

/* Processes and threads are called after their program. */
static void rename_owners(struct profile *old, const struct binary *binary)
{
	g_autofree char *short_name = g_strndup(binary->name, PROCESS_NAME_LENGTH);
	const char *names[] = { binary->name, profile_string(old, short_name) };
	const char *new_name = profile_string(old, binary->counterpart->program);
	table_for_each(id, &old->tables[PROFILE_PROCESSES]) {
		struct process *process = table_row(&old->tables[PROFILE_PROCESSES], id);
		if (process->name == names[0] || process->name == names[1])
			process->name = new_name;
	}
	table_for_each(id, &old->tables[PROFILE_THREADS]) {
		struct thread *thread = table_row(&old->tables[PROFILE_THREADS], id);
		if (thread->name == names[0] || thread->name == names[1])
			thread->name = new_name;
	}
}

static void rename_images(struct profile *old, struct table *binaries, GPtrArray *notes)
{
	table_for_each(id, binaries) {
		const struct binary *binary = table_row(binaries, id);
		if (!binary->counterpart || g_str_equal(binary->name, binary->counterpart->name))
			continue;
		g_ptr_array_add(notes, g_strdup_printf("%s is compared with %s.", binary->name,
						       binary->counterpart->name));
		if (binary->program && binary->counterpart->program)
			rename_owners(old, binary);
	}
	table_for_each(id, &old->tables[PROFILE_IMAGES]) {
		struct image *image = table_row(&old->tables[PROFILE_IMAGES], id);
		const struct binary *counterpart = binary_of(binaries, image)->counterpart;
		if (counterpart)
			image->name = profile_string(old, counterpart->name);
	}
	table_drop_index(&old->tables[PROFILE_IMAGES]);
}

void align_images(struct profile *old, struct profile *new, GPtrArray *notes)
{
	SCOPED(table) old_binaries;
	SCOPED(table) new_binaries;
	find_binaries(old, &old_binaries);
	find_binaries(new, &new_binaries);
	for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++)
		pair_binaries(&old_binaries, &new_binaries, likeness);

	bool joined = rename_nameless(old, &old_binaries, true);
	joined |= rename_nameless(new, &new_binaries, false);
	rename_images(old, &old_binaries, notes);
	if (joined)
		g_ptr_array_add(
			notes,
			g_strdup(
				"Addresses differ between builds, so a rebuilt image's nameless code is one row, IMAGE+0x*."));
}
