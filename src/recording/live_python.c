#include "recording/live_python.h"

struct live_python *live_python_new(const struct mapping *mapping)
{
	const struct python_image *image = module_python(mapping->module);
	if (!image)
		return NULL;
	struct live_python *python = live_python_fork(&(struct live_python){
		.runtime = python_image_at(image, mapping->start, mapping->offset),
		.module = mapping->module,
		.obstacle = image->obstacle,
	});
	python->is_inherited = false;
	return python;
}

struct live_python *live_python_fork(const struct live_python *parent)
{
	struct live_python *python = g_memdup2(parent, sizeof(*parent));
	python->module->mapping_count++;
	python->codes = g_hash_table_new(NULL, NULL);
	python->is_inherited = true;
	python->counts = (struct python_counts){ 0 };
	python->names = (struct python_names){ 0 };
	python->states = (struct python_thread_states){ 0 };
	return python;
}

void live_python_free(struct live_python *python)
{
	python->module->mapping_count--;
	g_hash_table_unref(python->codes);
	python_names_deinit(&python->names);
	python_thread_states_deinit(&python->states);
	g_free(python);
}
