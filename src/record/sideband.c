#include "record/sideband.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/proc_maps.h"
#include "os/proc_status.h"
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

static struct cursor body_of(const struct perf_event_header *record)
{
	return cursor_over(record + 1, record->size - sizeof(*record));
}

void sideband_parse_mapping(const struct perf_event_header *record, int64_t time,
			    void (*take)(void *context, const struct map_event *event),
			    void *context)
{
	struct cursor whole = body_of(record), *body = &whole;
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
	proc_maps_tidy_path(path);
	event.path = path;
	take(context, &event);
}

static void apply_mapping(void *tasks, const struct map_event *event)
{
	tasks_map(tasks, event);
}

struct life sideband_parse_life(const struct perf_event_header *record)
{
	struct life life = { 0 };
	memcpy(&life, record + 1, MIN(sizeof(life), record->size - sizeof(*record)));
	return life;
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

/*
 * The kernel takes our events from a process that runs a set-id or unreadable program, and reports
 * that as its end. Such a process is not exiting, and its files in /proc have become root's.
 */
static void warn_if_out_of_reach(struct recording *recording, uint32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/stat", pid);
	struct stat status;
	struct proc_status life;
	if (geteuid() && !stat(path, &status) && status.st_uid != geteuid() &&
	    proc_status_read((pid_t)pid, &life) && !life.is_ending && life.state != 'Z')
		recording_warn_of_gap(
			recording,
			(struct
			 gap){ .kind = GAP_UNRECORDED_PROCESS,
			       .subject = life.name,
			       .reason =
				       "a privileged or unreadable program and its descendants are not sampled; record as root" });
}

static void apply_life(struct recording *recording, struct life life, bool is_birth, int64_t time)
{
	struct tasks *tasks = recording->tasks;
	bool is_machine = tasks_is_awaiting_entry(tasks);
	/* One that starts a process will start more, and then its mappings are read only once. */
	if (is_birth && is_machine && life.parent_pid && life.pid != life.parent_pid)
		tasks_get(tasks, life.parent_pid, life.parent_tid, time);
	if (is_birth && (!is_machine || tasks_find(tasks, life.parent_tid)))
		tasks_fork(tasks, life.parent_tid, life.pid, life.tid, time);
	if (!is_birth)
		tasks_exit(tasks, life.tid, time);
	if (!is_birth && !is_machine && life.pid == life.tid)
		warn_if_out_of_reach(recording, life.pid);
}

void sideband_apply(struct recording *recording, const struct perf_event_header *record,
		    int64_t time)
{
	struct tasks *tasks = recording->tasks;
	struct cursor body = body_of(record);
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		sideband_parse_mapping(record, time, apply_mapping, tasks);
		break;
	case PERF_RECORD_COMM:
		apply_name(tasks, &body, record->misc & PERF_RECORD_MISC_COMM_EXEC, time);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		apply_life(recording, sideband_parse_life(record), record->type == PERF_RECORD_FORK,
			   time);
		break;
	case PERF_RECORD_LOST:
		tasks_forget_maps(tasks);
		recording_note(
			recording,
			"The recorder fell behind and missed some starts of programs and libraries, so some code has no name.");
		break;
	default:
		break;
	}
}
