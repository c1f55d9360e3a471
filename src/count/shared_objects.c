#include "count/shared_objects.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/data_types.h"
#include "symbols/variables.h"

#define MAX_FRAMES (1 << 16)

struct object {
	uint64_t start; /* 0 for blocks and mappings */
	uint64_t size;
	uint64_t callers[SHARING_CALLERS];
	uint32_t kind; /* an enum object_kind */
	uint32_t tid;  /* of a stack */
	/* not in the key */
	const char *name; /* the profile's, or NULL */
	struct data_type type;
	uint32_t row;
};

/* What is known of a module's data. */
struct module_data {
	struct variables *variables;
	struct data_types *types; /* may be NULL */
	bool has_looked_for_types;
};

/* The variable that a byte of a stack is in. The key has the tid in its top bits. */
struct stack_byte {
	uint64_t address;
	/* not in the key */
	struct object_place place;
};

struct shared_objects {
	const struct known_log *log;
	struct table objects, frames, stack_bytes;
	GHashTable *threads; /* from a tid to a row */
	GHashTable *modules; /* from a module to its struct module_data */
};

static void free_module_data(void *pointer)
{
	struct module_data *data = pointer;
	variables_free(data->variables);
	g_clear_pointer(&data->types, data_types_free);
	g_free(data);
}

struct shared_objects *shared_objects_new(const struct known_log *log)
{
	struct shared_objects *objects = g_new(struct shared_objects, 1);
	*objects = (struct shared_objects){
		.log = log,
		.threads = g_hash_table_new(NULL, NULL),
		.modules = g_hash_table_new_full(NULL, NULL, NULL, free_module_data),
	};
	table_init(&objects->objects, sizeof(struct object), offsetof(struct object, name));
	table_init(&objects->frames, sizeof(struct open_frame), sizeof(struct open_frame));
	table_init(&objects->stack_bytes, sizeof(struct stack_byte), sizeof(uint64_t));
	return objects;
}

void shared_objects_free(struct shared_objects *objects)
{
	table_deinit(&objects->objects);
	table_deinit(&objects->frames);
	table_deinit(&objects->stack_bytes);
	g_hash_table_unref(objects->threads);
	g_hash_table_unref(objects->modules);
	g_free(objects);
}

void shared_objects_add_thread(struct shared_objects *objects, uint32_t tid, uint32_t row)
{
	g_hash_table_insert(objects->threads, GUINT_TO_POINTER(tid), GUINT_TO_POINTER(row));
}

void shared_objects_add_frame(struct shared_objects *objects, struct open_frame frame)
{
	if (objects->frames.count < MAX_FRAMES)
		table_intern(&objects->frames, &frame);
}

/* Only code is known, and an image's variables follow its code. The latest of equals holds. */
static const struct mapping *find_code_below(const struct shared_objects *objects, uint64_t address)
{
	const struct mapping *best = NULL;
	for (size_t i = 0; i < objects->log->mappings->len; i++) {
		const struct mapping *mapping =
			&g_array_index(objects->log->mappings, struct mapping, i);
		if (mapping->start <= address && (!best || mapping->start >= best->start))
			best = mapping;
	}
	if (best)
		modules_load(objects->log->recording->modules, best->module);
	return best && best->module->file ? best : NULL;
}

static const struct mapping *find_caller(const struct shared_objects *objects, uint64_t returns_to)
{
	const struct mapping *mapping = find_code_below(objects, returns_to - 1);
	return mapping && returns_to - 1 < mapping->end ? mapping : NULL;
}

static struct module_data *data_of(struct shared_objects *objects, struct module *module)
{
	struct module_data *data = g_hash_table_lookup(objects->modules, module);
	if (!data) {
		data = g_new0(struct module_data, 1);
		data->variables = variables_new(module->file, &objects->log->recording->search,
						module->root ?: "");
		g_hash_table_insert(objects->modules, module, data);
	}
	return data;
}

/* `mapping` may be NULL, and so may the result. */
static struct data_types *types_of(struct shared_objects *objects, const struct mapping *mapping)
{
	if (!mapping)
		return NULL;
	struct module *module = mapping->module;
	struct module_data *data = data_of(objects, module);
	if (!data->has_looked_for_types)
		data->types = data_types_new(module->file, &objects->log->recording->search,
					     module->root ?: "");
	data->has_looked_for_types = true;
	return data->types;
}

static struct object_place add_object(struct shared_objects *objects, struct object object,
				      const char *name)
{
	object.name = profile_string(objects->log->recording->profile, name);
	return (struct object_place){ .object = table_intern(&objects->objects, &object),
				      .start = object.start };
}

static struct object_place find_global(struct shared_objects *objects, uint64_t address)
{
	const struct mapping *mapping = find_code_below(objects, address);
	struct object object = { .start = address & -SHARING_LINE_SIZE,
				 .size = SHARING_LINE_SIZE,
				 .kind = OBJECT_UNKNOWN };
	uint64_t bias = mapping ? mapping_bias(mapping) : 0;
	struct variables *variables = mapping ? data_of(objects, mapping->module)->variables : NULL;
	g_autofree char *name = NULL;
	if (!variables || !variables_may_hold(variables, address - bias)) {
		name = g_strdup_printf("0x%" PRIx64, object.start);
		return add_object(objects, object, name);
	}
	object.kind = OBJECT_GLOBAL;
	if ((name = variables_find(variables, address - bias, &object.start, &object.size))) {
		object.start += bias;
	} else {
		const struct image *image =
			profile_image(objects->log->recording->profile, mapping->module->image);
		name = g_strdup_printf("%s+0x%" PRIx64, image->name, object.start - bias);
	}
	return add_object(objects, object, name);
}

/* Frames come and go, so a variable is believed only if no other has been seen in its place. */
static bool find_local(struct shared_objects *objects, uint64_t address,
		       struct local_variable *found)
{
	*found = (struct local_variable){ 0 };
	table_for_each(id, &objects->frames) {
		const struct open_frame *frame = table_row(&objects->frames, id);
		if (address < frame->sp || address >= frame->cfa)
			continue;
		const struct mapping *mapping = find_caller(objects, frame->returns_to);
		struct data_types *types = types_of(objects, mapping);
		struct local_variable local;
		if (!types ||
		    !data_types_find_local(types, frame->returns_to - 1 - mapping_bias(mapping),
					   frame->sp, frame->cfa, address, &local))
			continue;
		if (found->name &&
		    (found->start != local.start || !g_str_equal(found->name, local.name)))
			return false;
		*found = local;
	}
	return found->name;
}

static struct object_place find_on_stack(struct shared_objects *objects, uint64_t address,
					 const struct block_description *stack)
{
	struct stack_byte byte = { .address = address ^ (uint64_t)stack->tid << 48 };
	uint32_t known = table_find(&objects->stack_bytes, &byte);
	if (known)
		return ((const struct stack_byte *)table_row(&objects->stack_bytes, known))->place;
	struct object object = {
		.start = stack->start, .size = stack->size, .kind = OBJECT_STACK, .tid = stack->tid
	};
	struct local_variable local;
	bool is_named = find_local(objects, address, &local);
	if (is_named) {
		object.start = local.start;
		object.size = local.size;
		object.type = local.type;
	}
	byte.place = add_object(objects, object, is_named ? local.name : NULL);
	byte.place.start = MIN(byte.place.start, address);
	table_intern(&objects->stack_bytes, &byte);
	return byte.place;
}

struct object_place shared_objects_find(struct shared_objects *objects, uint64_t address,
					const struct block_description *block)
{
	if (!block)
		return find_global(objects, address);
	if (block->kind == BLOCK_OF_STACK)
		return find_on_stack(objects, address, block);
	struct object object = { .size = block->size,
				 .kind = block->kind == BLOCK_OF_HEAP ? OBJECT_BLOCK
								      : OBJECT_MAPPING };
	memcpy(object.callers, block->callers, sizeof(object.callers));
	/* An instruction's accesses to one line are filed under the block of the first. */
	return (struct object_place){ .object = table_intern(&objects->objects, &object),
				      .start = MIN(block->start, address) };
}

static void find_type(struct shared_objects *objects, struct object *object)
{
	if (object->kind == OBJECT_GLOBAL) {
		const struct mapping *mapping = find_code_below(objects, object->start);
		struct data_types *types = types_of(objects, mapping);
		if (types)
			object->type =
				data_types_of_global(types, object->start - mapping_bias(mapping));
	}
	for (size_t i = 0; i < SHARING_CALLERS && object->callers[i] && !object->type.entry.addr;
	     i++) {
		const struct mapping *mapping = find_caller(objects, object->callers[i]);
		struct data_types *types = types_of(objects, mapping);
		bool is_passed_on = true;
		if (types)
			object->type = data_types_of_block(
				types, object->callers[i] - mapping_bias(mapping), object->size,
				&is_passed_on);
		if (!is_passed_on)
			break;
	}
}

static uint32_t stack_of(struct shared_objects *objects, const struct object *object)
{
	struct recording *recording = objects->log->recording;
	uint32_t stack = 0;
	for (size_t i = SHARING_CALLERS; i--;) {
		const struct mapping *mapping =
			object->callers[i] ? find_caller(objects, object->callers[i]) : NULL;
		if (mapping)
			stack = profile_push(recording->profile, stack,
					     sites_locate(recording->sites, mapping->module,
							  object->callers[i] - 1 - mapping->start +
								  mapping->offset));
	}
	return stack;
}

uint32_t shared_objects_store(struct shared_objects *objects, uint32_t id)
{
	struct object *object = table_row(&objects->objects, id);
	if (object->row)
		return object->row;
	find_type(objects, object);
	const struct mapping *mapping =
		object->kind == OBJECT_GLOBAL ? find_code_below(objects, object->start) : NULL;
	g_autofree char *type = data_type_name(object->type);
	return object->row = profile_add_shared_object(
		       objects->log->recording->profile,
		       (struct shared_object){
			       .name = object->name,
			       .type = type,
			       .size = (int64_t)object->size,
			       .kind = object->kind,
			       .image = mapping ? mapping->module->image : 0,
			       .stack = stack_of(objects, object),
			       .thread = GPOINTER_TO_UINT(g_hash_table_lookup(
				       objects->threads, GUINT_TO_POINTER(object->tid))) });
}

char *shared_objects_field(struct shared_objects *objects, uint32_t id, uint64_t start,
			   uint64_t end)
{
	shared_objects_store(objects, id);
	const struct object *object = table_row(&objects->objects, id);
	return data_type_field(object->type, start, end);
}
