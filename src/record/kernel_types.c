#include "record/kernel_types.h"

#include <bpf/libbpf.h>
#include <string.h>

#include "symbols/user_cache.h"

/* libbpf ignores this and what follows it in a type's name. */
#define FLAVOUR_MARK "___"

struct extract {
	const struct btf *kernel;
	struct btf *result;
	GHashTable *type_names;
	GHashTable *member_names;
	GHashTable *copies; /* from a type's id in `kernel` to that in `result` */
};

static const char *name_of(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static bool can_be_relocated(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

static void list_names(struct extract *extract, const struct btf *object)
{
	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		const struct btf_type *type = btf__type_by_id(object, id);
		if (can_be_relocated(type)) {
			const char *name = name_of(object, type->name_off);
			const char *end = strstr(name, FLAVOUR_MARK) ?: name + strlen(name);
			g_hash_table_add(extract->type_names, g_strndup(name, end - name));
		}
		for (size_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
			g_hash_table_add(extract->member_names,
					 (void *)name_of(object, btf_members(type)[i].name_off));
	}
}

static int copy_type(struct extract *extract, uint32_t id);

/* Members keep their offsets, so those that the object does not name can be left out. */
static int copy_composite(struct extract *extract, const struct btf_type *type)
{
	const struct btf_member *members = btf_members(type);
	g_autofree int *member_types = g_new0(int, btf_vlen(type));
	for (size_t i = 0; i < btf_vlen(type); i++) {
		const char *name = name_of(extract->kernel, members[i].name_off);
		if (!*name || g_hash_table_contains(extract->member_names, name))
			member_types[i] = copy_type(extract, members[i].type);
	}
	int id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(
		extract->result, name_of(extract->kernel, type->name_off), type->size);
	for (size_t i = 0; id > 0 && i < btf_vlen(type); i++) {
		if (member_types[i] > 0)
			btf__add_field(extract->result,
				       name_of(extract->kernel, members[i].name_off),
				       member_types[i], btf_member_bit_offset(type, i),
				       btf_member_bitfield_size(type, i));
	}
	return id;
}

static int copy_new_type(struct extract *extract, const struct btf_type *type)
{
	if (btf_is_composite(type))
		return copy_composite(extract, type);
	/* To libbpf, all pointers are alike. */
	if (btf_is_ptr(type))
		return btf__add_ptr(extract->result, 0);
	if (!btf_is_array(type))
		return btf__add_type(extract->result, extract->kernel, type);
	int index = copy_type(extract, btf_array(type)->index_type);
	int element = copy_type(extract, btf_array(type)->type);
	return btf__add_array(extract->result, index, element, btf_array(type)->nelems);
}

/* Sees through typedefs and qualifiers. The result is negative on failure. */
static int copy_type(struct extract *extract, uint32_t id)
{
	int plain = btf__resolve_type(extract->kernel, id);
	if (plain < 0)
		return plain;
	int copy = GPOINTER_TO_INT(g_hash_table_lookup(extract->copies, GINT_TO_POINTER(plain)));
	if (!copy) {
		copy = copy_new_type(extract, btf__type_by_id(extract->kernel, plain));
		g_hash_table_insert(extract->copies, GINT_TO_POINTER(plain), GINT_TO_POINTER(copy));
	}
	return copy;
}

static GBytes *extract_types(const struct btf *object)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	if (libbpf_get_error(kernel))
		return NULL;
	g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) members = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
	struct extract extract = { .kernel = kernel,
				   .result = btf__new_empty(),
				   .type_names = types,
				   .member_names = members,
				   .copies = copies };
	list_names(&extract, object);
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(kernel, id);
		if (can_be_relocated(type) &&
		    g_hash_table_contains(types, name_of(kernel, type->name_off)))
			copy_type(&extract, id);
	}
	uint32_t size;
	const void *bytes = btf__raw_data(extract.result, &size);
	GBytes *result = bytes ? g_bytes_new(bytes, size) : NULL;
	btf__free(extract.result);
	btf__free(kernel);
	return result;
}

GBytes *kernel_types_for(const struct btf *object)
{
	g_autofree char *key = user_cache_key_for_boot("the sampler's kernel types");
	GBytes *types = user_cache_read(key);
	if (!types && (types = extract_types(object)))
		user_cache_write(key, types);
	return types;
}
