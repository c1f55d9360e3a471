#include "os/witnesses.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/embedded_file.h"

#define PROGRAM_NAME "signal-witness"
/* The kernel hands out higher signals later, so the note of this one comes after all others. */
#define QUESTION SIGRTMAX
/* After this long without an answer, a witness may have been stopped, or killed. */
#define PATIENCE (100 * NS_PER_MS)

extern const char witness_object[], witness_object_end[];

enum place {
	IN_GROUP,
	OUTSIDE_GROUP,
	PLACE_COUNT
};

struct note {
	int number;
	int64_t time;
};

struct witness {
	pid_t pid; /* 0 if there is none */
	GQueue notes;
	int64_t asked_at; /* 0 once it has answered */
	int64_t told_until;
};

struct witnesses {
	struct witness at[PLACE_COUNT];
	int fd;
};

static pid_t spawn(const char *path, char **arguments, int out, enum place place)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK |
					 (place == OUTSIDE_GROUP ? POSIX_SPAWN_SETPGROUP : 0));
	pid_t pid;
	int failure = posix_spawn(&pid, path, &actions, &attributes, arguments, (char *[]){ NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return failure ? 0 : pid;
}

static bool spawn_both(struct witnesses *witnesses, const char *path, char **command, int out)
{
	g_autoptr(GPtrArray) arguments = g_ptr_array_new();
	g_ptr_array_add(arguments, PROGRAM_NAME);
	for (char **word = command; *word; word++)
		g_ptr_array_add(arguments, *word);
	g_ptr_array_add(arguments, NULL);
	for (size_t place = 0; place < PLACE_COUNT; place++) {
		witnesses->at[place].pid = spawn(path, (char **)arguments->pdata, out, place);
		if (!witnesses->at[IN_GROUP].pid)
			return false;
	}
	return true;
}

/* From memory, which leaves no file behind, unless the system forbids that. */
static void start(struct witnesses *witnesses, char **command, int out)
{
	const struct embedded_file program = { .name = PROGRAM_NAME,
					       .suffix = "",
					       .start = witness_object,
					       .end = witness_object_end };
	ssize_t size = program.end - program.start;
	int memory = memfd_create(PROGRAM_NAME, MFD_CLOEXEC);
	g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", getpid(), memory);
	bool has_started = write(memory, program.start, size) == size &&
			   spawn_both(witnesses, link, command, out);
	close(memory);
	g_autofree char *path = has_started ? NULL : embedded_file_provide(&program, NULL);
	if (path)
		spawn_both(witnesses, path, command, out);
}

struct witnesses *witnesses_new(char **command)
{
	struct witnesses *witnesses = g_new0(struct witnesses, 1);
	witnesses->fd = -1;
	int ends[2];
	if (!command || pipe2(ends, O_CLOEXEC))
		return witnesses;
	witnesses->fd = ends[0];
	fcntl(witnesses->fd, F_SETFL, O_NONBLOCK);
	start(witnesses, command, ends[1]);
	close(ends[1]);
	return witnesses;
}

void witnesses_free(struct witnesses *witnesses)
{
	for (struct witness *each = witnesses->at; each != witnesses->at + PLACE_COUNT; each++) {
		if (each->pid)
			kill(each->pid, SIGKILL);
	}
	for (struct witness *each = witnesses->at; each != witnesses->at + PLACE_COUNT; each++) {
		if (each->pid)
			waitpid(each->pid, NULL, 0);
		g_queue_clear_full(&each->notes, g_free);
	}
	if (witnesses->fd >= 0)
		close(witnesses->fd);
	g_free(witnesses);
}

int witnesses_fd(const struct witnesses *witnesses)
{
	return witnesses->fd;
}

static void take_note(struct witness *witness, const siginfo_t *told)
{
	if (told->si_code != SI_USER || told->si_pid != getpid()) {
		struct note note = { .number = told->si_signo, .time = clock_now() };
		g_queue_push_tail(&witness->notes, g_memdup2(&note, sizeof(note)));
	} else if (told->si_signo == QUESTION) {
		witness->told_until = witness->asked_at;
		witness->asked_at = 0;
	}
}

void witnesses_listen(struct witnesses *witnesses, int64_t needed_since)
{
	for (struct witness *each = witnesses->at; each != witnesses->at + PLACE_COUNT; each++) {
		for (const struct note *note;
		     (note = g_queue_peek_head(&each->notes)) && note->time < needed_since;)
			g_free(g_queue_pop_head(&each->notes));
	}
	siginfo_t told;
	ssize_t size;
	while ((size = read(witnesses->fd, &told, sizeof(told))) == sizeof(told)) {
		bool is_in_group = told.si_errno == witnesses->at[IN_GROUP].pid;
		if (told.si_signo)
			take_note(&witnesses->at[is_in_group ? IN_GROUP : OUTSIDE_GROUP], &told);
	}
	if (!size) {
		close(witnesses->fd);
		witnesses->fd = -1;
	}
}

static bool has_told(struct witness *witness, int64_t time)
{
	if (!witness->pid || witness->told_until >= time)
		return true;
	if (!witness->asked_at) {
		witness->asked_at = clock_now();
		kill(witness->pid, QUESTION);
	} else if (waitpid(witness->pid, NULL, WNOHANG)) {
		witness->pid = 0;
	} else if (clock_now() - witness->asked_at > PATIENCE) {
		kill(witness->pid, SIGCONT);
	}
	return false;
}

bool witnesses_have_told(struct witnesses *witnesses, int64_t time)
{
	bool has_first_told = has_told(&witnesses->at[IN_GROUP], time);
	return has_told(&witnesses->at[OUTSIDE_GROUP], time) && has_first_told;
}

static bool take_note_of(struct witness *witness, int number)
{
	for (GList *link = witness->notes.head; link; link = link->next) {
		if (((struct note *)link->data)->number == number) {
			g_free(link->data);
			g_queue_delete_link(&witness->notes, link);
			return true;
		}
	}
	return false;
}

enum signal_reach witnesses_take_reach(struct witnesses *witnesses, int number)
{
	if (!take_note_of(&witnesses->at[IN_GROUP], number))
		return REACH_US_ALONE;
	return take_note_of(&witnesses->at[OUTSIDE_GROUP], number) ? REACH_ALL : REACH_GROUP;
}
