#include "injected/translator/client_requests.h"

#include "injected/translator/recorder.h"

enum request {
	RUNNING_UNDER_A_TOOL = 0x1001,
	DISCARD_TRANSLATIONS = 0x1002,
	CACHEGRIND_START = 0x43470000,
	CACHEGRIND_STOP,
	DUMP = 0x43540000,
	ZERO,
	TOGGLE_COLLECTION,
	DUMP_WITH_LABEL,
	START,
	STOP,
};

void client_requests_answer(struct thread_state *thread)
{
	const uint64_t *words = (const uint64_t *)thread->registers[RAX];
	if (!memory_is_readable((uint64_t)words, 3 * sizeof(*words)))
		return;
	switch (words[0]) {
	case RUNNING_UNDER_A_TOOL:
		thread->registers[RDX] = 1;
		break;
	case DISCARD_TRANSLATIONS:
		traces_invalidate_range(words[1], words[1] + words[2]);
		break;
	case DUMP:
	case DUMP_WITH_LABEL:
		recorder_ask(COUNT_MARK, 0,
			     words[0] != DUMP && memory_is_readable(words[1], 1)
				     ? (const char *)words[1]
				     : NULL,
			     NULL);
		break;
	case ZERO:
		recorder_ask(COUNT_ZERO, 0, NULL, NULL);
		break;
	case TOGGLE_COLLECTION:
		thread_toggle_collection(thread);
		break;
	case START:
	case CACHEGRIND_START:
		recorder_ask(COUNT_START, 0, NULL, NULL);
		break;
	case STOP:
	case CACHEGRIND_STOP:
		recorder_ask(COUNT_STOP, 0, NULL, NULL);
		break;
	default:
		break;
	}
}
