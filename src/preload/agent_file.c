#include "preload/agent_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "profile/error.h"

extern const char agent_object[], agent_object_end[];

static size_t agent_size(void)
{
	return agent_object_end - agent_object;
}

/* Others may read it, since the program may change its user, but only we may write there. */
static bool prepare_folder(const char *folder)
{
	mkdir(folder, 0700);
	struct stat status;
	struct statvfs system;
	return !strpbrk(folder, " :$") && !lstat(folder, &status) && S_ISDIR(status.st_mode) &&
	       status.st_uid == geteuid() && !chmod(folder, 0755) && !statvfs(folder, &system) &&
	       !(system.f_flag & ST_NOEXEC);
}

static bool holds_agent(const char *path)
{
	g_autofree char *content = NULL;
	size_t size = 0;
	return g_file_get_contents(path, &content, &size, NULL) && size == agent_size() &&
	       !memcmp(content, agent_object, size);
}

static char *provide_in(const char *parent)
{
	g_autofree char *folder = g_strdup_printf("%s/tally-%u", parent, geteuid());
	g_autofree char *path =
		g_strdup_printf("%s/tally-agent-%08lx.so", folder,
				crc32(0, (const Bytef *)agent_object, agent_size()));
	if (!prepare_folder(folder))
		return NULL;
	bool is_there = holds_agent(path) ||
			g_file_set_contents_full(path, agent_object, (gssize)agent_size(),
						 G_FILE_SET_CONTENTS_CONSISTENT, 0644, NULL);
	return is_there && !chmod(path, 0644) ? g_steal_pointer(&path) : NULL;
}

/* For a read-only container. This one lasts only as long as we do. */
static char *provide_in_memory(GError **error)
{
	int fd = memfd_create("tally-agent.so", MFD_CLOEXEC);
	if (fd >= 0 && write(fd, agent_object, agent_size()) == (ssize_t)agent_size())
		return g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
	error_set(error, errno,
		  "cannot store the agent: %s; set TMPDIR to a folder that you can write to",
		  g_strerror(errno));
	return NULL;
}

char *agent_file_provide(GError **error)
{
	g_autofree char *temporary = g_canonicalize_filename(g_get_tmp_dir(), NULL);
	return provide_in(temporary) ?: provide_in("/tmp") ?: provide_in_memory(error);
}
