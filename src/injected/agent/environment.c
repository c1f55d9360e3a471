#include "injected/agent/environment.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "injected/agent/process.h"
#include "injected/shared/heritage.h"
#include "injected/shared/member.h"

#define PRELOAD "LD_PRELOAD"
/* The copy is on the program's stack. */
#define MAX_COPIED_VARIABLES 4096

extern void *__libc_stack_end __attribute__((weak));

static const char *own_path;

/* A program may have its own getenv. */
static const char *find_variable(char *const *variables, const char *name)
{
	size_t length = strlen(name);
	for (; variables && *variables; variables++) {
		if (!strncmp(*variables, name, length) && (*variables)[length] == '=')
			return *variables + length + 1;
	}
	return NULL;
}

/* The C library sets environ only after a program's earliest code has run. */
static char **first_environment(void)
{
	if (environ || !&__libc_stack_end)
		return environ;
	char **arguments = (char **)__libc_stack_end + 1;
	return arguments + (size_t)arguments[-1] + 1;
}

/* It is read once, since programs change their environment and even write over it. */
bool environment_has_heritage(void)
{
	static bool has_heritage;
	const char *value =
		has_heritage ? NULL : find_variable(first_environment(), AGENT_VARIABLE);
	if (value && heritage_read(value)) {
		int cause = errno;
		system_page_size = (long)getauxval(AT_PAGESZ);
		clock_start(getauxval(AT_SYSINFO_EHDR));
		errno = cause;
		has_heritage = true;
	}
	return has_heritage;
}

void environment_prepare(void)
{
	Dl_info library;
	if (environment_has_heritage() && dladdr((void *)environment_prepare, &library))
		own_path = library.dli_fname;
}

/* The program's pointers may be bad, and then the kernel is to say so. */
static bool can_read(uint64_t *good_page, const void *byte)
{
	uint64_t page = page_start((uint64_t)byte);
	if (!page || (page != *good_page && !system_can_read(page)))
		return false;
	*good_page = page;
	return true;
}

static bool can_read_text(uint64_t *good_page, const char *text)
{
	for (; can_read(good_page, text); text = (const char *)page_end((uint64_t)text + 1)) {
		if (memchr(text, '\0', page_end((uint64_t)text + 1) - (uint64_t)text))
			return true;
	}
	return false;
}

static bool can_read_all(const char *program, char *const *variables)
{
	uint64_t list_page = 0, text_page = 0;
	if (program && !can_read_text(&text_page, program))
		return false;
	for (; variables; variables++) {
		if (!can_read(&list_page, variables) ||
		    !can_read(&list_page, (const char *)(variables + 1) - 1) ||
		    (*variables && !can_read_text(&text_page, *variables)))
			return false;
		if (!*variables)
			break;
	}
	return true;
}

static size_t count_of(char *const *list)
{
	size_t count = 0;
	while (list && list[count])
		count++;
	return count;
}

/* Or else the loader would complain on the program's stderr. Landlock judges only a real open. */
static bool loader_can_open(const char *path)
{
	/* Under a filter that we have not seen, nothing can be tried. */
	if (filters.has_unknown)
		return true;
	long fd = system_call(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		system_call(close, fd);
	return fd >= 0 || (fd == -EMFILE && !system_call(faccessat, AT_FDCWD, path, R_OK));
}

static enum agent_obstacle find_obstacle(struct environment_plan *plan)
{
	plan->variable = heritage_variable(AGENT_VARIABLE "=");
	if (!plan->variable || !member_can_pass_on())
		return OBSTACLE_FILTER;
	if (loader_can_open(own_path))
		return OBSTACLE_NONE;
	int kept = heritage_kept_fd(LINK_FD_CODE);
	plan->loads_kept_file =
		kept >= 0 && loader_can_open(proc_text_path(plan->kept_path, 0, "fd/", kept));
	return plan->loads_kept_file ? OBSTACLE_NONE : OBSTACLE_HIDDEN;
}

static const char *path_in(const struct environment_plan *plan)
{
	return plan->loads_kept_file ? plan->kept_path : own_path;
}

static bool is_as_planned(const struct environment_plan *plan, char *const *variables)
{
	const char *preloaded = find_variable(variables, PRELOAD) ?: "";
	if (!plan->variable)
		return !strstr(preloaded, own_path);
	const char *value = find_variable(variables, AGENT_VARIABLE);
	return !strncmp(preloaded, path_in(plan), strlen(path_in(plan))) && value &&
	       !strcmp(value, plan->variable + sizeof(AGENT_VARIABLE));
}

void environment_plan(struct environment_plan *plan, const char *program, char *const *variables)
{
	*plan = (struct environment_plan){ 0 };
	/* Where even the check is forbidden, the pointers get the benefit of the doubt. */
	if (!own_path || (system_can_read((uint64_t)plan) && !can_read_all(program, variables)))
		return;
	enum agent_obstacle obstacle = find_obstacle(plan);
	struct question question = { .type = REQUEST_EXEC,
				     .words = { obstacle, system_call(gettid, 0),
						(uint64_t)&filters },
				     .text = program };
	struct link_reply reply = { 0 };
	bool is_answered = member_can_go_on() && member_ask(&question, &reply);
	/* Each new program would have to find out for itself that the recorder does not move. */
	if (obstacle || reply.words[EXEC_IS_UNWELCOME] || member_is_stalled())
		plan->variable = NULL;
	else if (!is_answered && !plan->loads_kept_file && !filters.are_in_force)
		return;
	heritage_pass_fds_on();
	size_t count = count_of(variables);
	if (!is_as_planned(plan, variables) && count <= MAX_COPIED_VARIABLES)
		plan->room = (count + 3) * sizeof(char *) + sizeof(PRELOAD "=:") +
			     strlen(path_in(plan)) +
			     strlen(find_variable(variables, PRELOAD) ?: "");
}

/* Ours must come first, so that a preloaded allocator lies behind it. */
static void write_preload(char *text, const struct environment_plan *plan, const char *preloaded)
{
	const char *own = strstr(preloaded, own_path);
	const char *after = own ? own + strlen(own_path) : preloaded;
	after += own == preloaded && *after == ':';
	text = stpcpy(text, PRELOAD "=");
	if (plan->variable)
		text = stpcpy(stpcpy(text, path_in(plan)), *after || own > preloaded ? ":" : "");
	stpcpy(mempcpy(text, preloaded, own ? own - preloaded : 0), after);
}

char **environment_build(const struct environment_plan *plan, char *const *variables, void *room)
{
	size_t count = count_of(variables);
	char **end = room;
	for (size_t i = 0; i < count; i++) {
		if (strncmp(variables[i], PRELOAD "=", sizeof(PRELOAD)) != 0 &&
		    strncmp(variables[i], AGENT_VARIABLE "=", sizeof(AGENT_VARIABLE)) != 0)
			*end++ = variables[i];
	}
	if (plan->variable)
		*end++ = (char *)plan->variable;
	end[0] = (char *)((char **)room + count + 3);
	end[1] = NULL;
	write_preload(end[0], plan, find_variable(variables, PRELOAD) ?: "");
	return room;
}
