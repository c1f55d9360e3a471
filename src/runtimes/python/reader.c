#include "runtimes/python/reader.h"

#include "injected/python/code.h"
#include "os/proc_files.h"

bool python_memory_read(const struct python_memory *from, uint64_t address, void *bytes,
			size_t size)
{
	return !size || (from->read_copy && from->read_copy(from, address, bytes, size)) ||
	       (from->pid && proc_files_read_memory(from->pid, address, bytes, size));
}

PYTHON_INLINE bool python_read(void *memory, uint64_t address, void *bytes, size_t size)
{
	return python_memory_read(memory, address, bytes, size);
}

static struct python_frame read_frame(struct python_memory *memory,
				      const struct python_layout *layout, struct python_walk *walk)
{
	struct python_link link;
	struct python_code code;
	bool is_sound = python_step(memory, layout, walk, &link);
	if (is_sound && link.code && link.code != walk->last_code) {
		is_sound = python_find_code(memory, layout, link.code, &code);
		walk->last_code = is_sound ? link.code : 0;
		walk->last_fingerprint = is_sound ? python_fingerprint(memory, walk, &code) : 0;
	}
	if (is_sound)
		return (struct python_frame){
			link.code, link.marker, walk->last_fingerprint,
			.offset = link.code ? python_offset(memory, layout, &link) : 0
		};
	python_recover(memory, layout, walk);
	return (struct python_frame){ .flags = PYTHON_VOIDS_EARLIER };
}

struct python_stack python_read_stack(struct python_memory *memory,
				      const struct python_runtime *runtime,
				      struct python_thread thread, GArray *frames)
{
	struct python_walk walk = { 0 };
	python_start(memory, runtime, &walk, thread.descriptor, thread.state);
	while (python_find_frame(memory, &runtime->layout, &walk) &&
	       frames->len < PYTHON_MAX_DEPTH) {
		struct python_frame frame = read_frame(memory, &runtime->layout, &walk);
		g_array_append_val(frames, frame);
	}
	return (struct python_stack){ .frames = (const struct python_frame *)frames->data,
				      .count = frames->len,
				      .status = walk.status,
				      .gil = python_find_gil(memory, runtime, &walk) };
}

uint32_t python_read_code(struct python_memory *memory, const struct python_runtime *runtime,
			  const struct python_frame *frame, struct python_codes *codes)
{
	struct python_code code;
	if (!python_find_code(memory, &runtime->layout, frame->code, &code))
		return 0;
	g_autoptr(GByteArray) contents = g_byte_array_sized_new(1);
	for (struct python_bytes *part = code.parts; part < code.parts + PYTHON_PART_COUNT;
	     part++) {
		size_t start = contents->len;
		g_byte_array_set_size(contents, start + part->size);
		if (python_read(memory, part->address, contents->data + start, part->size))
			continue;
		g_byte_array_set_size(contents, start);
		part->size = part->width = 0;
	}
	/* Code that had no fingerprint lies in pages of the interpreter's file, and never changes.
	 */
	struct python_walk scratch;
	if (!code.parts[PYTHON_NAME].width ||
	    (frame->fingerprint && code.parts[PYTHON_LINES].width &&
	     python_fingerprint(memory, &scratch, &code) != frame->fingerprint))
		return 0;
	return python_codes_add(codes, runtime->layout.minor, &code, contents->data);
}
