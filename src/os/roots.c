#include "os/roots.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/proc_files.h"

#define MAX_ROOTS 16
#define HOLDING_TIME (5 * NS_PER_SECOND)

struct identity {
	uint64_t mount; /* of which each namespace has its own */
	uint64_t inode;
};

struct root {
	struct identity identity;
	int folder;
	int namespace; /* without which its mounts would fall away */
	int64_t used_at;
};

struct roots {
	struct identity own;
	size_t count;
	struct root held[MAX_ROOTS];
	char *paths[MAX_ROOTS + 1];
};

static bool identify(const char *path, struct identity *identity)
{
	struct statx status = { 0 };
	bool is_there = !statx(AT_FDCWD, path, 0, STATX_INO | STATX_MNT_ID, &status);
	*identity = (struct identity){ status.stx_mnt_id, status.stx_ino };
	return is_there;
}

struct roots *roots_new(void)
{
	struct roots *roots = g_new0(struct roots, 1);
	identify("/", &roots->own);
	return roots;
}

static void drop_last(struct roots *roots)
{
	const struct root *root = &roots->held[--roots->count];
	close(root->folder);
	close(root->namespace);
	g_clear_pointer(&roots->paths[roots->count], g_free);
}

void roots_free(struct roots *roots)
{
	while (roots->count)
		drop_last(roots);
	g_free(roots);
}

void roots_expire(struct roots *roots)
{
	while (roots->count && clock_now() - roots->held[roots->count - 1].used_at > HOLDING_TIME)
		drop_last(roots);
}

static const char *move_to_front(struct roots *roots, size_t place)
{
	struct root root = roots->held[place];
	char *path = roots->paths[place];
	memmove(roots->held + 1, roots->held, place * sizeof(root));
	memmove(roots->paths + 1, roots->paths, place * sizeof(path));
	root.used_at = clock_now();
	roots->held[0] = root;
	return roots->paths[0] = path;
}

const char *roots_hold(struct roots *roots, uint32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/root", pid);
	struct root root = { 0 };
	if (!identify(path, &root.identity) ||
	    !memcmp(&root.identity, &roots->own, sizeof(roots->own)))
		return NULL;
	for (size_t i = 0; i < roots->count; i++) {
		if (!memcmp(&root.identity, &roots->held[i].identity, sizeof(root.identity)))
			return move_to_front(roots, i);
	}
	root.folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root.folder < 0)
		return NULL;
	root.namespace = proc_files_open((pid_t)pid, "ns/mnt");
	if (roots->count == MAX_ROOTS)
		drop_last(roots);
	roots->held[roots->count] = root;
	roots->paths[roots->count] = g_strdup_printf("/proc/self/fd/%d", root.folder);
	return move_to_front(roots, roots->count++);
}

const char *const *roots_list(const struct roots *roots)
{
	return (const char *const *)roots->paths;
}
