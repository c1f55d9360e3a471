/*
 * Reads the current thread's Python frames into the ring. Code can be freed at any time, so the
 * memory that names it is copied too, with the first sample of a process that passes through it.
 * Calls may nest eight deep, and older kernels count 32 of their 512 bytes of stack for each.
 */
#pragma once

#include "injected/python/code.h"
#include "stacks.h"

#define KNOWN_CODE_COUNT (1 << 15)
#define KNOWN_THREAD_COUNT (1 << 12)
#define KNOWN_PROCESS_COUNT (1 << 8)
#define SMALL_COPY_SIZE 384
#define MAX_COPIED_PAGES 16
#define MAX_OBJECT_HEAD_SIZE 128
#define SEARCH_STEPS_PER_RUN 16

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 12);
	__type(key, struct sampler_choice);
	__type(value, struct python_runtime);
} pythons SEC(".maps");

struct known_thread {
	unsigned long key;
	unsigned long state;
};

/* One that maps a known file, and that the recorder has not listed yet. */
struct known_process {
	unsigned long key;
	struct sampler_choice file;
	unsigned long file_start;
};

/* Caches that take no lock. An entry may be lost at any time, and is checked when it is used. */
struct python_caches {
	unsigned long codes[KNOWN_CODE_COUNT];
	struct known_thread threads[KNOWN_THREAD_COUNT];
	struct known_process processes[KNOWN_PROCESS_COUNT];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, struct python_caches);
} python_caches SEC(".maps");

PYTHON_INLINE bool python_read(void *memory, uint64_t address, void *bytes, size_t size)
{
	return !bpf_probe_read_user(bytes, size, (const void *)address);
}

static __always_inline struct python_caches *find_caches(void)
{
	return bpf_map_lookup_elem(&python_caches, &(int){ 0 });
}

static __always_inline int copy_large_object(unsigned long address, unsigned long end,
					     unsigned int stream)
{
	int count = 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_COPIED_PAGES && address < end; i++, address = page_end(address))
		count += copy_page(address, end, stream);
	return count;
}

/* Returns the number of records made. */
__noinline int copy_object(unsigned long address, unsigned long size, unsigned int stream)
{
	if (size > SMALL_COPY_SIZE)
		return copy_large_object(address, address + size, stream);
	struct sampler_page *page =
		reserve_record(sizeof(*page) - SAMPLER_PAGE_SIZE + SMALL_COPY_SIZE);
	return submit_page(page, address, size, stream);
}

static __always_inline void copy_part(struct sampler_python *python,
				      const struct python_bytes *part)
{
	unsigned long head = part->address - part->object;
	python->record_count +=
		copy_object(part->object,
			    head < MAX_OBJECT_HEAD_SIZE ? head + part->size : MAX_OBJECT_HEAD_SIZE,
			    python->record.stream);
}

/* While the ring is short of room, the recorder has to read new code from the process. */
static __always_inline void copy_code_once(struct sampler_python *python)
{
	struct python_caches *caches = find_caches();
	if (!caches)
		return;
	unsigned long fingerprint = python->walk.last_fingerprint;
	unsigned long key = python_mix(python->process_key, fingerprint);
	unsigned long *known = &caches->codes[key % KNOWN_CODE_COUNT];
	if ((fingerprint && *known == key) ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > state.ring_size / 2)
		return;
	*known = key;
	python->record_count +=
		copy_object(python->link.code, python->runtime.layout.code_lines + sizeof(long),
			    python->record.stream);
	copy_part(python, &python->code.parts[PYTHON_NAME]);
	copy_part(python, &python->code.parts[PYTHON_FILE]);
	copy_part(python, &python->code.parts[PYTHON_LINES]);
}

__noinline int take_fingerprint(struct sampler_python *python)
{
	if (!python)
		return 0;
	python->walk.last_code = python->link.code;
	python->walk.last_fingerprint = python_fingerprint(NULL, &python->walk, &python->code);
	return 0;
}

__noinline int find_code(struct sampler_python *python)
{
	return python &&
	       python_find_code(NULL, &python->runtime.layout, python->link.code, &python->code);
}

__noinline int step_to_caller(struct sampler_python *python)
{
	return python && python_step(NULL, &python->runtime.layout, &python->walk, &python->link);
}

/* Returns whether the thread's state has further frames. */
__noinline int read_frame(struct sampler_python *python, struct python_frame *frame)
{
	if (!python || !frame)
		return 0;
	const struct python_link *link = &python->link;
	bool is_sound = step_to_caller(python);
	if (is_sound && link->code && link->code != python->walk.last_code) {
		is_sound = find_code(python);
		if (is_sound) {
			take_fingerprint(python);
			copy_code_once(python);
		}
	}
	if (is_sound) {
		*frame = (struct python_frame){ link->code, link->marker,
						python->walk.last_fingerprint };
		if (link->code)
			frame->offset = python_offset(NULL, &python->runtime.layout, link);
	} else {
		*frame = (struct python_frame){ .flags = PYTHON_VOIDS_EARLIER };
		python_recover(NULL, &python->runtime.layout, &python->walk);
	}
	return python->walk.frame != 0;
}

static __always_inline int copy_frames(struct sampler_python *python)
{
	struct sampler_python_frames *part = reserve_record(sizeof(*part));
	if (!part) {
		python->walk.status = PYTHON_IS_BROKEN;
		return 0;
	}
	part->record = (struct sampler_record){ SAMPLER_PYTHON_FRAMES, python->record.stream };
	python->record_count++;
	int count = 0;
#pragma clang loop unroll(disable)
	while (count < SAMPLER_FRAMES_PER_RECORD && read_frame(python, &part->frames[count++]))
		continue;
	part->count = count;
	bpf_ringbuf_submit(part, BPF_RB_NO_WAKEUP);
	return 1;
}

/* These three return whether the search has to go on. */
__noinline int search_once(struct sampler_python *python)
{
	if (!python || python->walk.frame || python->walk.status != PYTHON_GOES_ON)
		return 0;
	python_search(NULL, &python->runtime.layout, &python->walk);
	return 1;
}

__noinline int search_for_a_while(struct sampler_python *python)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < SEARCH_STEPS_PER_RUN; i++) {
		if (!search_once(python))
			return 0;
	}
	return 1;
}

__noinline int search_thread(struct sampler_python *python)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < SEARCH_STEPS_PER_RUN; i++) {
		if (!search_for_a_while(python))
			return 0;
	}
	return 1;
}

/* Returns whether there may be more. A search among hundreds of threads takes several calls. */
__noinline int copy_next_frames(struct sampler_python *python)
{
	if (search_thread(python))
		return 1;
	if (!python || python->walk.status != PYTHON_GOES_ON)
		return 0;
	return copy_frames(python);
}

__noinline int start_python(struct sampler_python *python, unsigned long thread_id)
{
	struct python_caches *caches = find_caches();
	if (!python || !caches)
		return 0;
	unsigned long key = python_mix(python->process_key, thread_id);
	const struct known_thread *known = &caches->threads[key % KNOWN_THREAD_COUNT];
	python_start(NULL, &python->runtime, &python->walk, thread_id,
		     known->key == key ? known->state : 0);
	return 0;
}

__noinline int finish_python(struct sampler_python *python)
{
	struct python_caches *caches = find_caches();
	if (!python || !caches)
		return 0;
	unsigned long key = python_mix(python->process_key, python->walk.thread_id);
	caches->threads[key % KNOWN_THREAD_COUNT] =
		(struct known_thread){ key, python->walk.thread };
	python->gil = python_find_gil(NULL, &python->runtime, &python->walk);
	return 0;
}

static long note_file(struct task_struct *task, struct vm_area_struct *area, void *context)
{
	struct known_process *process = context;
	const struct inode *inode = BPF_CORE_READ(area, vm_file, f_inode);
	process->file = (struct sampler_choice){ BPF_CORE_READ(inode, i_ino),
						 BPF_CORE_READ(inode, i_size) };
	process->file_start = BPF_CORE_READ(area, vm_start) -
			      BPF_CORE_READ(area, vm_pgoff) * state.kernel_page_size;
	return 0;
}

/* A short process can be over before the recorder hears of it, so its file is enough. */
__noinline int learn_process(unsigned long key, unsigned long pc)
{
	struct python_caches *caches = find_caches();
	if (!caches || !bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
		return 0;
	struct known_process process = { key };
	bpf_find_vma(bpf_get_current_task_btf(), pc, note_file, &process, 0);
	if (process.file.size && bpf_map_lookup_elem(&pythons, &process.file))
		caches->processes[key % KNOWN_PROCESS_COUNT] = process;
	return 0;
}

/* Returns the number of records made. */
__noinline int copy_python(unsigned int pid, unsigned long pc, unsigned int stream)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct python_caches *caches = find_caches();
	if (!caches)
		return 0;
	unsigned long key = python_mix(BPF_CORE_READ(task, group_leader, start_time),
				       BPF_CORE_READ(task, mm, start_stack));
	unsigned long file_start = 0;
	const struct python_runtime *runtime =
		bpf_map_lookup_elem(&pythons, &(struct sampler_choice){ pid });
	if (!runtime) {
		const struct known_process *known = &caches->processes[key % KNOWN_PROCESS_COUNT];
		if (known->key != key)
			learn_process(key, pc);
		file_start = known->file_start;
		runtime = known->key == key ? bpf_map_lookup_elem(&pythons, &known->file) : NULL;
	}
	struct sampler_python *python = runtime ? reserve_record(sizeof(*python)) : NULL;
	if (!python)
		return 0;
	python->record = (struct sampler_record){ SAMPLER_PYTHON, stream };
	python->runtime = *runtime;
	python->runtime.address += file_start;
	python->process_key = key;
	python->record_count = 1;
	start_python(python, descriptor_of(task));
#pragma clang loop unroll(disable)
	for (int i = 0; i < PYTHON_MAX_DEPTH / SAMPLER_FRAMES_PER_RECORD; i++) {
		if (!copy_next_frames(python))
			break;
	}
	finish_python(python);
	int count = (int)python->record_count;
	bpf_ringbuf_submit(python, BPF_RB_NO_WAKEUP);
	return count;
}
