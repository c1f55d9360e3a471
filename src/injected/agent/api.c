/* What programs call on purpose, through tally.h or as they would with IgProf. */
#include "injected/agent/channel.h"
#include "injected/agent/handle.h"

EXPORT void tally_agent_mark(const char *name);
EXPORT void tally_agent_pool_alloc(const void *block, size_t size);
EXPORT void tally_agent_pool_free(const void *block);
EXPORT void igprof_dump_now(const char *destination);

static void ask(enum agent_request_type type, const char *text)
{
	if (!thread_enter())
		return;
	channel_ask(&(struct question){ type, .text = text }, NULL);
	thread_leave();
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
	struct thread *thread = block ? thread_enter_for(AGENT_HEAP) : NULL;
	if (!thread)
		return;
	handle_open(thread, RESOURCE_POOL, (uint64_t)block, size, THIS_FRAME);
	thread_leave();
}

void tally_agent_pool_free(const void *block)
{
	struct thread *thread = thread_enter_for(AGENT_HEAP);
	if (!thread)
		return;
	handle_close(thread, RESOURCE_POOL, (uint64_t)block);
	thread_leave();
}
