#include "link/agent_python.h"

#include "recording/python_gaps.h"

#define MAX_CODE_SIZE (PYTHON_MAX_LINES_SIZE + 2 * sizeof(gunichar) * PYTHON_MAX_CHARACTERS)

void agent_python_init(struct agent_python *python)
{
	*python = (struct agent_python){
		.bytes = g_byte_array_sized_new(1),
		.codes = g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), 1),
	};
}

void agent_python_deinit(struct agent_python *python)
{
	g_clear_pointer(&python->live, live_python_free);
	g_byte_array_unref(python->bytes);
	g_array_unref(python->codes);
}

void agent_python_consider(struct agent_python *python, struct agent_memory *memory,
			   struct code_list *code, const struct proc_mapping *mapping)
{
	struct module *module =
		memory->python.address ? NULL : code_list_hold_module(code, mapping);
	if (!module)
		return;
	struct live_python *live = live_python_new(
		&(struct mapping){ mapping->start, mapping->end, mapping->offset, module });
	module->mapping_count--;
	if (!live)
		return;
	g_clear_pointer(&python->live, live_python_free);
	python->live = live;
	if (live->obstacle)
		return;
	struct python_runtime without_address = live->runtime;
	without_address.address = 0;
	memory->python = without_address;
	__atomic_store_n(&memory->python.address, live->runtime.address, __ATOMIC_RELEASE);
}

bool agent_python_add_bytes(struct agent_python *python, const struct agent_bytes_record *record)
{
	if (record->size > sizeof(record->bytes) ||
	    offsetof(struct agent_bytes_record, bytes) + record->size > record->record.size ||
	    python->bytes->len > MAX_CODE_SIZE)
		return false;
	g_byte_array_append(python->bytes, record->bytes, record->size);
	return true;
}

bool agent_python_add_code(struct agent_python *python, struct recording *recording,
			   const struct agent_python_code_record *record)
{
	if (record->record.size != sizeof(*record))
		return false;
	struct python_code code = record->code;
	uint64_t size = 0;
	for (size_t i = 0; i < PYTHON_PART_COUNT; i++)
		size += code.parts[i].size;
	if (!python->live || size > python->bytes->len)
		return false;
	/* Code that did not fit into the log may have left bytes before these. */
	uint32_t number =
		python_codes_add(recording->python_codes, python->live->runtime.layout.minor, &code,
				 python->bytes->data + python->bytes->len - size);
	g_array_append_val(python->codes, number);
	g_byte_array_set_size(python->bytes, 0);
	return true;
}

bool agent_python_locate(const struct agent_python *python, struct recording *recording,
			 const struct agent_site_record *record, uint32_t *location)
{
	uint64_t code = record->offset >> 32;
	if (code >= python->codes->len)
		return false;
	*location = python_codes_locate(recording->python_codes,
					g_array_index(python->codes, uint32_t, code),
					(int32_t)record->offset);
	return true;
}

void agent_python_conclude(struct agent_python *python, const struct agent_memory *memory,
			   struct recording *recording, uint32_t row)
{
	if (!python->live)
		return;
	python->live->counts =
		(struct python_counts){ memory->python_stacks, memory->missed_python_stacks };
	python_gaps_conclude(recording, row, python->live, NULL);
	if (memory->lacks_python_hooks)
		recording_warn_of_gap(
			recording,
			(struct
			 gap){ .kind = GAP_PARTLY_RECORDED,
			       .process = row,
			       .subject = profile_process(recording->profile, row)->name,
			       .reason =
				       "Python's own allocator could not be hooked, so its small objects are missing; run it with PYTHONMALLOC=malloc" });
}
