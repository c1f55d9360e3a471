#include "record/wait_labels.h"

#include <inttypes.h>

#include "symbols/variables.h"

/* A program may make a futex for each request. Past this many, only variables are told apart. */
#define MAX_FUTEXES 65536
/* A lock of up to this size may have several futexes, which are one lock to its user. */
#define MAX_LOCK_SIZE 64

struct futex_labels {
	uint64_t address;
	uint32_t process;
	uint32_t kind;
	/* not in the key */
	uint32_t labels;
};

struct wait_labels {
	struct recording *recording;
	uint32_t of_kinds[WAIT_KIND_COUNT];
	struct table futexes;  /* of struct futex_labels */
	GHashTable *variables; /* by the module's id */
};

struct wait_labels *wait_labels_new(struct recording *recording)
{
	struct wait_labels *labels = g_new(struct wait_labels, 1);
	*labels = (struct wait_labels){
		.recording = recording,
		.variables =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)variables_free),
	};
	table_init(&labels->futexes, sizeof(struct futex_labels),
		   offsetof(struct futex_labels, labels));
	return labels;
}

void wait_labels_free(struct wait_labels *labels)
{
	table_deinit(&labels->futexes);
	g_hash_table_unref(labels->variables);
	g_free(labels);
}

/* Only code is among a process's mappings, and an image's variables follow its code. */
static const struct mapping *find_code_below(const struct live_process *process, uint64_t address)
{
	for (size_t i = process->space.mappings->len; i--;) {
		const struct mapping *mapping =
			&g_array_index(process->space.mappings, struct mapping, i);
		if (mapping->start <= address && !mapping->module->is_anonymous)
			return mapping;
	}
	return NULL;
}

static char *name_variable(struct wait_labels *labels, const struct live_process *process,
			   uint64_t address)
{
	const struct mapping *mapping = find_code_below(process, address);
	if (!mapping)
		return NULL;
	struct module *module = mapping->module;
	modules_load(labels->recording->modules, module);
	if (!module->file)
		return NULL;
	struct variables *variables =
		g_hash_table_lookup(labels->variables, GUINT_TO_POINTER(module->id));
	if (!variables) {
		variables =
			variables_new(module->file, &labels->recording->search, module->root ?: "");
		g_hash_table_insert(labels->variables, GUINT_TO_POINTER(module->id), variables);
	}
	return variables_name(variables, address - mapping_bias(mapping), MAX_LOCK_SIZE);
}

static uint32_t add_futex(struct profile *profile, const char *name, uint32_t labels)
{
	return profile_add_label(
		profile, (struct label){ .name = WAIT_FUTEX_LABEL, .value = name, .next = labels });
}

uint32_t wait_labels_get(struct wait_labels *labels, struct live_process *process,
			 const struct blocked_call *call)
{
	struct profile *profile = labels->recording->profile;
	enum wait_kind kind = blocked_call_kind(call);
	uint32_t *of_kind = &labels->of_kinds[kind];
	if (!*of_kind)
		*of_kind = profile_add_label(
			profile,
			(struct label){ .name = WAIT_KIND_LABEL, .value = wait_kind_names[kind] });
	struct futex_labels futex = { .address = blocked_call_futex(call),
				      .process = process->row,
				      .kind = kind };
	if (!futex.address)
		return *of_kind;
	uint32_t known = table_find(&labels->futexes, &futex);
	if (known)
		return ((const struct futex_labels *)table_row(&labels->futexes, known))->labels;

	g_autofree char *name = name_variable(labels, process, futex.address);
	if (labels->futexes.count > MAX_FUTEXES)
		return name ? add_futex(profile, name, *of_kind) : *of_kind;
	name = name ?: g_strdup_printf("0x%" PRIx64, futex.address);
	futex.labels = add_futex(profile, name, *of_kind);
	table_intern(&labels->futexes, &futex);
	return futex.labels;
}
