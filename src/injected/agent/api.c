/* What programs call on purpose, through tally.h or as they would with IgProf. */
#include "injected/agent/handle.h"
#include "injected/agent/look.h"

EXPORT void tally_agent_mark(const char *name);
EXPORT void tally_agent_pool_alloc(const void *block, size_t size);
EXPORT void tally_agent_pool_free(const void *block);
EXPORT void igprof_dump_now(const char *destination);

static void put_question(struct thread *thread, void *question)
{
	look_ask(thread, *(struct question *)question);
}

static void ask(enum agent_request_type type, const char *text)
{
	thread_run(put_question,
		   &(struct question){ type, .text = text, .may_take_long = type == REQUEST_DUMP });
}

void tally_agent_mark(const char *name)
{
	ask(REQUEST_MARK, name);
}

void igprof_dump_now(const char *destination)
{
	ask(REQUEST_DUMP, destination);
}

void tally_agent_pool_alloc(const void *block, size_t size)
{
	if (block && thread_records(AGENT_HEAP))
		handle_open(RESOURCE_POOL, (uint64_t)block, size, THIS_FRAME);
	KEEP_FRAME();
}

void tally_agent_pool_free(const void *block)
{
	handle_close(RESOURCE_POOL, (uint64_t)block);
}
