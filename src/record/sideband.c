#include "record/sideband.h"

#include <sys/sysmacros.h>

#include "unwind/cursor.h"

void sideband_request(struct perf_event_attr *attributes)
{
	attributes->mmap = 1;
	attributes->mmap2 = 1;
	attributes->comm = 1;
	attributes->comm_exec = 1;
	attributes->task = 1;
	attributes->wakeup_watermark = 1;
}

static void apply_mapping(struct tasks *tasks, struct cursor *body, int64_t time)
{
	struct map_event event = { .pid = cursor_u32(body), .time = time };
	cursor_u32(body); /* the thread */
	event.start = cursor_u64(body);
	event.end = event.start + cursor_u64(body);
	event.offset = cursor_u64(body);
	uint32_t major = cursor_u32(body);
	event.device = makedev(major, cursor_u32(body));
	event.inode = cursor_u64(body);
	cursor_bytes(body, 16); /* the inode's generation, the protection and the flags */
	g_autofree char *path = g_strdup(cursor_string(body));
	mapped_file_tidy_path(path);
	event.path = path;
	tasks_map(tasks, &event);
}

static void apply_name(struct tasks *tasks, struct cursor *body, bool is_exec, int64_t time)
{
	uint32_t pid = cursor_u32(body);
	uint32_t tid = cursor_u32(body);
	if (is_exec)
		tasks_exec(tasks, pid, cursor_string(body), time);
	else
		tasks_rename(tasks, tid, cursor_string(body));
}

static void apply_life(struct tasks *tasks, struct cursor *body, bool is_birth, int64_t time)
{
	uint32_t pid = cursor_u32(body);
	cursor_u32(body); /* the parent's process */
	uint32_t tid = cursor_u32(body);
	if (is_birth)
		tasks_fork(tasks, cursor_u32(body), pid, tid, time);
	else
		tasks_exit(tasks, tid, time);
}

void sideband_apply(struct recording *recording, const struct perf_event_header *record,
		    int64_t time)
{
	struct tasks *tasks = recording->tasks;
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		apply_mapping(tasks, &body, time);
		break;
	case PERF_RECORD_COMM:
		apply_name(tasks, &body, record->misc & PERF_RECORD_MISC_COMM_EXEC, time);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		apply_life(tasks, &body, record->type == PERF_RECORD_FORK, time);
		break;
	case PERF_RECORD_LOST:
		tasks_forget_maps(tasks);
		recording_note(
			recording,
			"The recorder fell behind and missed some starts of programs and libraries, so some code has no name.");
		break;
	case PERF_RECORD_THROTTLE:
		recording_note(
			recording,
			"The kernel throttled sampling, so times are too low; record with a lower -F.");
		break;
	default:
		break;
	}
}
