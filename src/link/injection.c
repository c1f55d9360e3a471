#include "link/injection.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "injected/agent/places.h"
#include "injected/agent/signal_layout.h"
#include "injected/shared/heritage.h"
#include "link/agent_signals.h"
#include "link/agent_timers.h"
#include "link/patch/borrowed_epilogue.h"
#include "link/patch/patches.h"
#include "link/trace/permission.h"
#include "os/proc_files.h"
#include "os/proc_status.h"

#define MAX_AREA_ATTEMPTS 4
#define SOME_SIZE (64 << 10) /* of whole pages, whatever their size */

struct injection {
	struct agents *agents;
	struct frozen_threads *threads;
	enum injection_moment moment;
	struct filters *seccomp;
	struct code_list code;
	GArray *plans;
	uint64_t *areas; /* of each plan, or 0 */
	struct mapped_agent agent;
	struct patches patches;
	struct link_member member;
	struct link_message message;
	struct admission admission;
};

static struct patch_plan *plan_at(const GArray *plans, size_t index)
{
	return &g_array_index(plans, struct patch_plan, index);
}

void injection_prepare(struct agents *agents, pid_t pid)
{
	SCOPED(code_list) code;
	code_list_init(&code, agents->recording, pid, NULL);
	g_array_unref(patch_plans_for(&agents->plans, &code, 0, SCOPE_FREESTANDING));
}

static void report_unpatched(const struct agent_process *process, const char *functions)
{
	g_autofree char *reason = g_strdup_printf(
		"these functions of its allocator are hooked only in part or not at all, so some blocks may be missing or never count as freed: %s",
		functions);
	agent_process_gap(process, GAP_PARTLY_RECORDED, reason);
}

static void apply(const struct agent_process *process, const struct patches *patches,
		  const struct patch_plan *plan, uint64_t area,
		  const struct frozen_threads *threads)
{
	if (plan->obstacles)
		report_unpatched(process, plan->obstacles);
	if (plan->points->len && !area)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"no memory for hooks could be mapped near one of its libraries, so calls of that are not seen");
	const char *skipped = area ? patches_apply(patches, plan, area, threads) : NULL;
	g_autofree char *changed =
		skipped ? g_strconcat(skipped, " (a breakpoint or another tool has changed it)",
				      NULL)
			: NULL;
	if (changed)
		report_unpatched(process, changed);
}

struct needed_call {
	const char *name;
	long number;
	long arguments[6];
};

static const struct needed_call agents_calls[] = {
	{ "futex", SYS_futex, { 1 << 20, FUTEX_WAIT } },
	{ "mmap",
	  SYS_mmap,
	  { 0, SOME_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1 } },
	{ "munmap", SYS_munmap, { 1 << 20, SOME_SIZE } },
	{ "mremap", SYS_mremap, { 1 << 20, SOME_SIZE, 2L * SOME_SIZE, MREMAP_MAYMOVE } },
	{ "madvise", SYS_madvise, { 1 << 20, SOME_SIZE, MADV_WIPEONFORK } },
	{ "gettid", SYS_gettid, { 0 } },
};

static const struct needed_call timers_calls[] = {
	{ "timer_create", SYS_timer_create, { CLOCK_THREAD_CPUTIME_ID } },
	{ "timer_settime", SYS_timer_settime, { 0 } },
	{ "timer_delete", SYS_timer_delete, { 0 } },
	{ "sigaltstack", SYS_sigaltstack, { 1 << 20 } },
	{ "rt_sigaction", SYS_rt_sigaction, { TICK_SIGNAL } },
	{ "rt_sigreturn", SYS_rt_sigreturn, { 0 } },
};

static bool allows(const struct filters *seccomp, const struct needed_call *needs, size_t count,
		   GError **error)
{
	for (size_t i = 0; i < count; i++) {
		/* Started under us, it would make these before its filter is there. */
		bool is_only_for_start = needs == agents_calls && i;
		if (!filters_allow_at(seccomp, needs[i].number, needs[i].arguments, 0))
			return error_set(
				error, EPERM,
				"its seccomp filter forbids %s, which the agent needs; allow that call%s",
				needs[i].name,
				is_only_for_start ? ", or start the program under tally" : "");
	}
	return true;
}

static bool map_areas(struct injection *injection, struct remote_calls *calls)
{
	struct patches *patches = &injection->patches;
	if (!patches_init(patches, calls->pid,
			  mapped_agent_address(&injection->agent, "patch_table")))
		return false;
	for (size_t i = 0; i < injection->plans->len; i++) {
		const struct patch_plan *plan = plan_at(injection->plans, i);
		if (!plan->points->len || (injection->areas[i] = patches_find_area(patches, plan)))
			continue;
		long size = (long)patches_area_size(plan);
		long area = REMOTE_CALL(calls, mmap, (long)patches_place_area(patches, plan), size,
					PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
		if (area >= 0 && patches_fill_area(patches, plan, area))
			injection->areas[i] = area;
		else if (area >= 0)
			REMOTE_CALL(calls, munmap, area, size);
	}
	patch_plans_choose_system_calls(&injection->agents->plans, &patches->table);
	return mapped_agent_write(&injection->agent, "patch_table", &patches->table,
				  offsetof(struct patch_table, area_count));
}

static bool share_memory(struct injection *injection, struct remote_calls *calls)
{
	struct link_member *member = &injection->member;
	int mailbox = mapped_agent_share(&injection->agent, calls, sizeof(*member->mailbox),
					 (void **)&member->mailbox);
	int pool = mailbox < 0 ? -1
			       : mapped_agent_share(&injection->agent, calls, getpagesize(),
						    &member->anchor);
	bool is_adopted = link_adopt(&injection->agents->link, calls->pid, mailbox, pool,
				     &injection->message);
	int cause = errno;
	member->pool = injection->message.request.pool;
	mapped_agent_write(&injection->agent, "member", member, sizeof(*member));
	errno = cause;
	return is_adopted;
}

static struct address_range range_of(struct link_range range)
{
	return (struct address_range){ .start = range.start, .end = range.end };
}

static struct places find_places(const struct injection *injection)
{
	struct proc_status status = { 0 };
	proc_status_read(injection->threads->pid, &status);
	struct places found = { .agent = range_of(mapped_agent_range(&injection->agent)),
				.first_stack = status.start_of_stack,
				.has_older_blocks = injection->moment == INJECT_WHILE_RUNNING,
				.allocator_is_libc = true };
	for (size_t i = 0; i < injection->plans->len; i++) {
		const struct patch_plan *plan = plan_at(injection->plans, i);
		found.borrowed_epilogue = found.borrowed_epilogue ?: plan->epilogue;
		if (plan->role == IMAGE_LIBC)
			found.libc = range_of(plan->image);
		else if (plan->role == IMAGE_LOADER)
			found.loader = range_of(plan->image);
		else if (plan->role == IMAGE_ALLOCATOR)
			found.allocator = range_of(plan->image);
	}
	return found;
}

static uint64_t find_vdso(const struct code_list *code)
{
	for (size_t i = 0; i < code->mappings->len; i++) {
		const struct proc_mapping *mapping =
			&g_array_index(code->mappings, struct proc_mapping, i);
		if (g_str_equal(mapping->path, VDSO_PATH))
			return mapping->start;
	}
	return 0;
}

static bool write_settings(const struct injection *injection)
{
	const struct mapped_agent *agent = &injection->agent;
	const struct filters *known = injection->seccomp;
	struct places found = find_places(injection);
	uint32_t count = proc_files_identity(agent->pid).filter_count;
	struct heritage told = { .link = { .member = injection->message.reply.member,
					   .foreign_filter_count =
						   count - MIN(count, known->count) } };
	long page_size = getpagesize();
	return mapped_agent_write(agent, "system_page_size", &page_size, sizeof(page_size)) &&
	       mapped_agent_write(agent, "places", &found, sizeof(found)) &&
	       mapped_agent_write(agent, "heritage", &told, sizeof(told)) &&
	       mapped_agent_write(agent, "filters", known,
				  offsetof(struct filters, instructions[known->length]));
}

/* While the threads are held, since the first thing that they do may be a fork or an exec. */
static bool begin_session(const struct injection *injection)
{
	struct agent_boot boot;
	struct tracee *first = frozen_thread_at(injection->threads, 0);
	if (!mapped_agent_read(&injection->agent, "boot", &boot, sizeof(boot)))
		return false;
	/* Threads may see its bytes change one by one, so only one of them does. */
	boot.session = boot.last_session = boot.last_session % UINT8_MAX + 1;
	boot.features = injection->agents->settings.features;
	boot.vdso = find_vdso(&injection->code);
	boot.program_entry = tracee_pc(first);
	if (!mapped_agent_write(&injection->agent, "boot", &boot, sizeof(boot)))
		return false;
	return injection->moment != INJECT_AT_EXEC ||
	       tracee_go_to(first, mapped_agent_address(&injection->agent, "boot_entry"));
}

/* Before a loader has run, the allocator is still to come. */
static enum hidden_allocator find_hidden_allocator(const struct injection *injection)
{
	bool may_hide = false;
	for (size_t i = 0; i < injection->plans->len; i++) {
		const struct patch_plan *plan = plan_at(injection->plans, i);
		if (plan->is_go)
			return ALLOCATOR_IS_GOS;
		if (plan->has_allocator || plan->role == IMAGE_LOADER)
			return ALLOCATOR_IS_NOT_HIDDEN;
		may_hide |= plan->may_hide_allocator;
	}
	return may_hide ? ALLOCATOR_IS_STRIPPED : ALLOCATOR_IS_NOT_HIDDEN;
}

static bool has_unreadable_libc(const GArray *plans)
{
	for (size_t i = 0; i < plans->len; i++) {
		if (plan_at(plans, i)->role == IMAGE_LIBC && !plan_at(plans, i)->points->len)
			return true;
	}
	return false;
}

/* All that takes calls in the process. Returns the process, or NULL. */
static struct agent_process *set_up(struct injection *injection, GError **error)
{
	SCOPED(remote_calls) calls;
	if (!remote_calls_init(&calls, injection->threads, injection->seccomp, error))
		return NULL;
	struct mapped_agent *agent = &injection->agent;
	struct agent_process *process = NULL;
	if ((agent->base || mapped_agent_load(agent, &calls)) && map_areas(injection, &calls) &&
	    share_memory(injection, &calls)) {
		injection->admission.agent = mapped_agent_range(agent);
		process =
			agents_admit(injection->agents, &injection->message, &injection->admission);
	}
	if (process) {
		link_keep_reply(&injection->agents->link, &injection->message);
		return process;
	}
	int cause = errno;
	if (agent->base)
		mapped_agent_release(agent, &calls);
	if (cause == ENOSYS)
		error_set(
			error, EPERM,
			"its seccomp filter forbids the calls that would share memory with it; allow memfd_create, or run tally as root");
	else
		error_set(error, cause, "the agent could not be mapped into it: %s",
			  g_strerror(cause));
	return NULL;
}

static bool start_timers(const struct injection *injection, const struct agent_process *process,
			 GError **error)
{
	SCOPED(remote_calls) calls;
	if (!remote_calls_init(&calls, injection->threads, injection->seccomp, error))
		return false;
	if (!agent_signals_install(&injection->agent, &calls))
		return error_set(error, 0, "no handler for the timers' signal could be installed");
	process->memory->threads_without_timer += agent_timers_start(
		&injection->agent, &calls, injection->threads, &injection->agents->settings);
	return true;
}

/* Its loader may have yet to map that. */
static bool has_preloaded_agent(const struct code_list *code)
{
	size_t size = 0;
	g_autofree char *variables = proc_files_read(code->pid, "environ", &size);
	for (size_t at = 0; variables && at < size; at += strlen(variables + at) + 1) {
		if (g_str_has_prefix(variables + at, AGENT_VARIABLE "="))
			return true;
	}
	for (size_t i = 0; i < code->mappings->len; i++) {
		if (strstr(g_array_index(code->mappings, struct proc_mapping, i).path,
			   AGENT_FILE_NAME))
			return true;
	}
	return false;
}

static void injection_deinit(struct injection *injection)
{
	patches_deinit(&injection->patches);
	g_free(injection->areas);
	g_array_unref(injection->plans);
	code_list_deinit(&injection->code);
}

bool injection_run(struct agents *agents, struct frozen_threads *threads,
		   enum injection_moment moment, struct filters *seccomp, GError **error)
{
	bool starts_timers =
		moment == INJECT_WHILE_RUNNING && agents->settings.features & AGENT_TIMER;
	if (agents->plans.named->len && borrowed_epilogue_obstacle())
		return error_set(error, 0, "%s", borrowed_epilogue_obstacle());
	if (!permission_read_filters(threads, seccomp, error) ||
	    !allows(seccomp, agents_calls, G_N_ELEMENTS(agents_calls), error) ||
	    (starts_timers && !allows(seccomp, timers_calls, G_N_ELEMENTS(timers_calls), error)))
		return false;
	SCOPED(injection)
	injection = { .agents = agents,
		      .threads = threads,
		      .moment = moment,
		      .seccomp = seccomp,
		      .agent = mapped_agent_find(threads->pid),
		      .patches.memory = -1 };
	code_list_init(&injection.code, agents->recording, threads->pid, NULL);
	injection.plans = patch_plans_for(&agents->plans, &injection.code, 0, SCOPE_FREESTANDING);
	injection.areas = g_new0(uint64_t, injection.plans->len);
	if (has_unreadable_libc(injection.plans))
		return error_set(
			error, 0,
			"its C library can be read neither from its file nor from its memory");
	if (starts_timers && has_preloaded_agent(&injection.code))
		return error_set(
			error, EBUSY,
			"it was started under another tally, whose agent it has; start it without that");
	injection.admission.hidden_allocator = find_hidden_allocator(&injection);
	injection.admission.is_at_exec = moment == INJECT_AT_EXEC;
	if (moment == INJECT_WHILE_RUNNING)
		injection.admission.inherited_bytes = MAX(proc_files_memory(threads->pid).data, 1);
	const struct agent_process *process = set_up(&injection, error);
	if (!process)
		return false;
	if (agents->settings.features & AGENT_FDS)
		agent_process_gap(
			process, GAP_PARTLY_RECORDED,
			"its descriptors are not followed, which takes the preloaded agent");
	if (!write_settings(&injection))
		return error_set(error, errno, "its memory cannot be written: %s",
				 g_strerror(errno));
	for (size_t i = 0; i < injection.plans->len; i++)
		apply(process, &injection.patches, plan_at(injection.plans, i), injection.areas[i],
		      moment == INJECT_AT_EXEC ? NULL : threads);
	if (agents->settings.features & AGENT_HEAP && moment == INJECT_WHILE_RUNNING &&
	    process->python.live)
		patches_swap(&injection.patches, process->python.live->runtime.allocators);
	if (!begin_session(&injection))
		return error_set(error, errno, "its memory cannot be written: %s",
				 g_strerror(errno));
	if (!starts_timers || start_timers(&injection, process, error))
		return true;
	mapped_agent_end_session(&injection.agent);
	return false;
}

/* Returns whether the plan is dealt with. If not, the reply asks for an area. */
static bool serve_plan(struct agent_process *process, struct patches *patches,
		       const struct patch_plan *plan, struct link_message *message)
{
	uint64_t *offered = &message->request.words[2];
	uint64_t area = plan->points->len ? patches_find_area(patches, plan) : 0;
	if (area && patches_are_applied(patches, area))
		return true;
	if (!area && plan->points->len && (int64_t)*offered > 0 &&
	    patches_fill_area(patches, plan, *offered))
		area = *offered;
	bool has_failed = (int64_t)*offered < 0 || process->area_attempts >= MAX_AREA_ATTEMPTS;
	/* Another thread may have taken the addresses first. */
	process->area_attempts = area ? 0 : process->area_attempts + (*offered > 0);
	*offered = has_failed ? *offered : 0;
	uint64_t *words = message->reply.words;
	if (!area && plan->points->len && !has_failed &&
	    (words[PATCHES_AREA] = patches_place_area(patches, plan))) {
		words[PATCHES_AREA_SIZE] = patches_area_size(plan);
		return false;
	}
	apply(process, patches, plan, area, NULL);
	return true;
}

/* For a process that we entered before its loader had run. */
static void tell_of_libc(const struct agent_process *process, const struct patch_plan *plan)
{
	struct mapped_agent agent = { .pid = process->pid, .base = process->agent.start };
	struct address_range libc = range_of(plan->image);
	proc_files_write_memory(process->pid,
				mapped_agent_address(&agent, "places") +
					offsetof(struct places, libc),
				&libc, sizeof(libc));
}

void injection_serve_patches(struct agents *agents, struct agent_process *process,
			     struct link_message *message)
{
	uint64_t address = message->request.words[1];
	enum patch_scope scope = process->is_mapped ? SCOPE_FREESTANDING
				 : address	    ? SCOPE_PRELOADED_LATER
						    : SCOPE_PRELOADED_START;
	g_autoptr(GArray) plans = patch_plans_for(
		&agents->plans, link_find_code(&agents->link, process->pid), address, scope);
	SCOPED(patches) patches = { .memory = -1 };
	for (size_t i = 0; i < plans->len; i++) {
		const struct patch_plan *plan = plan_at(plans, i);
		if (plan->points->len && patches.memory < 0 &&
		    !patches_init(&patches, process->pid, message->request.words[0])) {
			agent_process_gap(
				process, GAP_PARTLY_RECORDED,
				"its memory may not be written, so only the standard functions of a shared allocator are seen; record as root");
			return;
		}
		if (plan->role == IMAGE_LIBC && process->is_mapped &&
		    !(agents->settings.features & AGENT_HEAP))
			tell_of_libc(process, plan);
		if (!serve_plan(process, &patches, plan, message))
			return;
	}
}
