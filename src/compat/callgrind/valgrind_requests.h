/*
 * What callgrind_control asks of the recorder behind `valgrind`. The verb "list" gives a line
 * "PID COMMAND" for each process. The argument of any other starts with one of those pids.
 */
#pragma once

#include "compat/callgrind/valgrind_events.h"

/* Of the control sockets. The user's id follows, so that nobody meets another's runs. */
#define VALGRIND_CONTROL_KIND "callgrind-%u"

struct valgrind_requests {
	struct engine *engine;
	const struct parts_taker *taker;
	const struct valgrind_events *events;
};

/*
 * A control_handler. The verbs are status, backtrace, counters [EVENT,...], both [EVENT,...], zero,
 * dump [LABEL], on, off and kill.
 */
char *valgrind_requests_answer(void *context, const char *verb, const char *argument,
			       GError **error);
