#include "injected/agent/channel.h"

#include <string.h>

#include "injected/agent/process.h"

extern void *__libc_stack_end __attribute__((weak));

/* A copy, since programs change their environment and even write over it. */
static struct {
	char name[sizeof(AGENT_VARIABLE)];
	struct link_keys keys;
	char end;
} variable;

/* The C library sets environ only after a program's earliest code has run. */
static char **first_environment(void)
{
	if (environ || !&__libc_stack_end)
		return environ;
	char **arguments = (char **)__libc_stack_end + 1;
	return arguments + (size_t)arguments[-1] + 1;
}

const char *channel_variable(void)
{
	const char *value =
		*variable.name ? NULL : process_find_variable(first_environment(), AGENT_VARIABLE);
	if (value && strlen(value) == sizeof(variable) - sizeof(variable.name) - 1)
		memcpy(&variable, value - sizeof(variable.name), sizeof(variable));
	return *variable.name ? (const char *)&variable : NULL;
}

bool channel_ask(const struct question *question, struct answer *answer)
{
	struct question asked = *question;
	asked.may_take_long =
		asked.type == REQUEST_DUMP ||
		(asked.type == REQUEST_EXIT && process.settings.features & AGENT_LEAKS);
	struct answer unwanted;
	answer = answer ?: &unwanted;
	return channel_variable() && ask_recorder(&variable.keys, &asked, &answer->reply,
						  sizeof(answer->reply), &answer->fd);
}
