#include "count/generated_code.h"

#include "os/clock.h"
#include "runtimes/jit_code.h"

static struct live_process *owner_of(const struct known_log *log)
{
	const struct live_thread *first = tasks_find(log->recording->tasks, log->owner);
	return first ? first->process : NULL;
}

void generated_code_inherit(const struct known_log *log, uint32_t parent)
{
	struct live_process *owner = owner_of(log);
	if (owner)
		tasks_prepare_jit(log->recording->tasks, owner,
				  profile_process(log->recording->profile, parent)->pid);
}

/* NULL unless the process has written a file of names. */
static struct jit_code *read_names(struct known_log *log)
{
	const struct live_process *owner = owner_of(log);
	if (!owner || !owner->jit)
		return NULL;
	log->names_read_at = clock_now();
	jit_code_catch_up(owner->jit, log->names_read_at);
	return jit_code_progress(owner->jit).fd >= 0 ? owner->jit : NULL;
}

uint32_t generated_code_locate(const struct known_log *log, uint64_t address, int64_t time)
{
	const struct live_process *owner = owner_of(log);
	if (!owner || !owner->jit)
		return sites_locate(log->recording->sites, log->modules->pdata[0], address);
	/* A map's next lines will count from the last reading on, but are for code that comes
	 * later. */
	if (jit_table_find(jit_code_progress(owner->jit).table, address, log->names_read_at))
		time = log->names_read_at;
	return jit_code_find(owner->jit, address, false, time).location;
}

uint64_t generated_code_function_at(struct known_log *log, uint64_t address)
{
	struct live_process *owner = owner_of(log);
	struct jit_code *code = read_names(log);
	/* Its mappings tell that it generates code, and where a jitdump file is. */
	if (!code && owner) {
		owner->maps_read_at = 0;
		tasks_reread_maps(log->recording->tasks, owner);
		code = read_names(log);
	}
	log->has_nameless_code |= !code;
	if (!code)
		return GENERATED_WITHOUT_NAMES;
	const struct profile *profile = log->recording->profile;
	uint32_t location = jit_code_find(code, address, false, log->names_read_at).location;
	uint32_t function =
		profile_outermost_function(profile, profile_location(profile, location));
	return !function || profile_function(profile, function)->is_nameless
		       ? GENERATED_NOT_YET_NAMED
		       : GENERATED_FIRST_FUNCTION + function;
}

bool generated_code_is_named_late(struct known_log *log)
{
	return log->has_nameless_code && read_names(log);
}
