/*
 * The translator is run with the program's own arguments and environment, so the kernel's stack
 * becomes the program's, and /proc tells the truth about both. Only our variable is taken out.
 */
#include <sys/personality.h>
#include <sys/prctl.h>

#include "injected/shared/heritage.h"
#include "injected/translator/context.h"
#include "injected/translator/cpu_x86_64.h"
#include "injected/translator/exec.h"
#include "injected/translator/fixed_stack.h"
#include "injected/translator/goroutines.h"
#include "injected/translator/link.h"
#include "injected/translator/loader.h"
#include "injected/translator/own_file.h"
#include "injected/translator/own_program.h"
#include "injected/translator/recorder.h"
#include "injected/translator/sandbox.h"
#include "injected/translator/text.h"

#define CANNOT_RUN 126
#define NOT_FOUND 127
#define CURRENT_PERSONALITY 0xffffffff

static struct text program_name;

static uint64_t read_number(const char **at)
{
	uint64_t number = 0;
	for (; **at >= '0' && **at <= '9'; ++*at)
		number = number * 10 + **at - '0';
	return number;
}

/* Returns the program's descriptor, or -1 if we come straight from the recorder. */
static int take_own_variable(char *variable, uint64_t *lineage)
{
	const char *at =
		variable && !strncmp(variable, TRANSLATOR_VARIABLE, strlen(TRANSLATOR_VARIABLE))
			? heritage_read(variable + strlen(TRANSLATOR_VARIABLE))
			: NULL;
	if (!at || *at++ != ' ')
		recorder_give_up("this is part of tally count, and cannot be run alone", 0);
	int fd = *at == '-' ? -1 : (int)read_number(&at);
	at += *at == '-' || *at == ',';
	*lineage = read_number(&at);
	recorder.program = text_start(&program_name, at + (*at == ':'))->bytes;
	memset(variable, 0, strlen(variable));
	return fd;
}

static void take_name(const char *path)
{
	const char *name = path;
	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	system_call(prctl, PR_SET_NAME, name);
}

/* Takes our variable out of /proc/PID/environ, and puts the program in auxv, where that is allowed.
 */
static void correct_proc(char **arguments, const char *variables_start, const char *variables_end,
			 Elf64_auxv_t *vector, size_t vector_size)
{
	extern const char etext[], edata[];
	uint64_t heap = system_call(brk, 0);
	struct prctl_mm_map map = {
		.start_code = (uint64_t)correct_proc,
		.end_code = (uint64_t)etext,
		.start_data = (uint64_t)etext,
		.end_data = (uint64_t)edata,
		.start_brk = heap,
		.brk = heap,
		.start_stack = (uint64_t)(arguments - 1),
		.arg_start = (uint64_t)arguments[0],
		.arg_end = (uint64_t)variables_start,
		.env_start = (uint64_t)variables_start,
		.env_end = (uint64_t)variables_end,
		.auxv = (__u64 *)vector,
		.auxv_size = vector_size,
		.exe_fd = -1,
	};
	system_call(prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map));
}

/* Addresses decide how some code runs, so they are made the same each time, where that is allowed.
 */
static int start_afresh(char **arguments, char **variables)
{
	static struct thread_state no_thread;
	long personality = system_call(personality, CURRENT_PERSONALITY);
	system_call(personality, personality | ADDR_NO_RANDOMIZE);
	long failure = exec_program(
		&no_thread, SYS_execve,
		(const long[6]){ (long)recorder.program, (long)arguments, (long)variables });
	/* As execvp() does, leave a script without a first line to the shell. */
	if (failure == -ENOEXEC) {
		arguments[-1] = "/bin/sh";
		arguments[0] = (char *)recorder.program;
		failure = exec_program(&no_thread, SYS_execve,
				       (const long[6]){ (long)arguments[-1], (long)(arguments - 1),
							(long)variables });
	}
	recorder_warn(failure == -ENOENT ? "its interpreter or loader was not found"
					 : "it cannot be run");
	return failure == -ENOENT ? NOT_FOUND : CANNOT_RUN;
}

int main(int count, char **arguments)
{
	char **variables = arguments + count + 1;
	char **end = variables;
	for (; *end; end++) {
		if (**end == HIDDEN_LOADER_LETTER && !strncmp(*end + 1, "D_", 2))
			**end = 'L';
	}
	char *own_variable = end > variables ? end[-1] : NULL;
	uint64_t lineage;
	int fd = take_own_variable(own_variable, &lineage);
	Elf64_auxv_t *vector = (Elf64_auxv_t *)end;
	const Elf64_auxv_t *last = (const Elf64_auxv_t *)(end + 1);
	while (last->a_type != AT_NULL)
		last++;
	memmove(end - 1, end, (const char *)(last + 1) - (char *)end);
	clock_start(auxiliary_value(vector, AT_SYSINFO_EHDR));
	own_file_start((const char *)auxiliary_value(vector, AT_EXECFN));
	if (fd < 0)
		return start_afresh(arguments, variables);

	take_name(recorder.program);
	own_program_start(fd);
	sandbox_start();
	recorder_join(0);
	memory_start();
	code_cache_start();
	regions_start();
	traces_start();
	links_start();
	contexts_start();
	goroutines_start();
	decode_start();
	uint64_t entry = program_load(fd, vector);
	correct_proc(arguments, variables[0] ?: own_variable, own_variable, vector,
		     (const char *)last - (char *)vector + sizeof(*end));
	uint64_t capabilities = auxiliary_value(vector, AT_HWCAP2);
	uint64_t sp = recorder.settings.cpu_level
			      ? fixed_stack_build(arguments, variables, vector, lineage)
			      : (uint64_t)(arguments - 1);
	program_protect_stack(sp);
	cpu_start(capabilities);
	thread_run_first(entry, sp, lineage);
}
