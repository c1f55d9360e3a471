#include "link/pools.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRST_SWEEP 4
#define PAGE ((uint64_t)getpagesize())

static void free_pool(void *pointer)
{
	struct pool *pool = pointer;
	close(pool->fd);
	g_array_unref(pool->holes);
	g_free(pool);
}

static void free_mailbox(void *mailbox)
{
	mailbox_deinit(mailbox);
	g_free(mailbox);
}

void pools_init(struct pools *pools)
{
	*pools = (struct pools){ .mailboxes = g_ptr_array_new_with_free_func(free_mailbox),
				 .all = g_hash_table_new_full(NULL, NULL, NULL, free_pool),
				 .sweep_at = FIRST_SWEEP };
}

void pools_deinit(struct pools *pools)
{
	g_clear_pointer(&pools->all, g_hash_table_unref);
	g_clear_pointer(&pools->mailboxes, g_ptr_array_unref);
}

int pools_create_file(size_t size)
{
	int fd = memfd_create(POOLS_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || (!ftruncate(fd, (off_t)size) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK)))
		return fd;
	int cause = errno;
	close(fd);
	errno = cause;
	return -1;
}

/*
 * A fork may join long after its parent has ended. The kernel knows whether there is one: it
 * refuses this seal while anybody has a writable mapping, and the lock while a descriptor is kept.
 */
static gboolean drop_if_deserted(void *number, void *pointer, void *pools)
{
	const struct pool *pool = pointer;
	if (pool->part_count || flock(pool->fd, LOCK_EX | LOCK_NB) ||
	    fcntl(pool->fd, F_ADD_SEALS, F_SEAL_WRITE))
		return false;
	if (pool->mailbox)
		g_ptr_array_remove_fast(((struct pools *)pools)->mailboxes, pool->mailbox);
	return true;
}

static void sweep(struct pools *pools)
{
	if (g_hash_table_size(pools->all) < pools->sweep_at)
		return;
	g_hash_table_foreach_remove(pools->all, drop_if_deserted, pools);
	pools->sweep_at = g_hash_table_size(pools->all) * 5 / 4 + FIRST_SWEEP;
}

static struct pool *insert(struct pools *pools, int fd)
{
	struct pool *pool = g_new(struct pool, 1);
	*pool = (struct pool){ .number = ++pools->last_number,
			       .fd = fd,
			       .holes = g_array_new(false, false, sizeof(struct link_range)) };
	g_hash_table_insert(pools->all, GUINT_TO_POINTER(pool->number), pool);
	return pool;
}

struct pool *pools_add(struct pools *pools)
{
	sweep(pools);
	int fd = pools_create_file(0);
	return fd < 0 ? NULL : insert(pools, fd);
}

struct pool *pools_adopt(struct pools *pools, int fd, struct mailbox *mailbox)
{
	sweep(pools);
	struct pool *pool = insert(pools, fd);
	pool->size = PAGE;
	pool->mailbox = mailbox;
	g_ptr_array_add(pools->mailboxes, mailbox);
	return pool;
}

struct pool *pools_find(const struct pools *pools, uint32_t number)
{
	return g_hash_table_lookup(pools->all, GUINT_TO_POINTER(number));
}

int pool_open_for_keeping(const struct pool *pool)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", pool->fd);
	int fd = open(path, O_RDWR | O_CLOEXEC);
	flock(fd, LOCK_SH | LOCK_NB);
	return fd;
}

static struct link_range *hole_at(const struct pool *pool, size_t index)
{
	return &g_array_index(pool->holes, struct link_range, index);
}

/* Returns its start, or 0. */
static uint64_t take_from_holes(struct pool *pool, uint64_t after, uint64_t size)
{
	for (size_t i = 0; i < pool->holes->len; i++) {
		struct link_range hole = *hole_at(pool, i);
		uint64_t start = MAX(hole.start, after + PAGE);
		if (start >= hole.end || hole.end - start < size)
			continue;
		g_array_remove_index(pool->holes, i);
		struct link_range rests[] = { { start + size, hole.end }, { hole.start, start } };
		for (size_t j = 0; j < G_N_ELEMENTS(rests); j++) {
			if (rests[j].start < rests[j].end)
				g_array_insert_val(pool->holes, i, rests[j]);
		}
		return start;
	}
	return 0;
}

bool pool_take(struct pool *pool, uint64_t after, size_t size, bool with_anchor,
	       struct pool_part *part)
{
	size = (size + PAGE - 1) & -PAGE;
	uint64_t taken_size = size + (with_anchor ? PAGE : 0);
	uint64_t start = take_from_holes(pool, MIN(after, pool->size) & -PAGE, taken_size);
	if (!start) {
		start = pool->size;
		if (ftruncate(pool->fd, (off_t)(start + taken_size)))
			return false;
		pool->size += taken_size;
	}
	pool->part_count++;
	*part = (struct pool_part){ .pool = pool,
				    .place = { start, size },
				    .taken_size = taken_size };
	return true;
}

static void add_hole(struct pool *pool, struct link_range hole)
{
	size_t at = 0;
	while (at < pool->holes->len && hole_at(pool, at)->start < hole.start)
		at++;
	if (at < pool->holes->len && hole_at(pool, at)->start == hole.end) {
		hole.end = hole_at(pool, at)->end;
		g_array_remove_index(pool->holes, at);
	}
	if (at && hole_at(pool, at - 1)->end == hole.start)
		hole_at(pool, at - 1)->end = hole.end;
	else
		g_array_insert_val(pool->holes, at, hole);
}

void pool_part_release(struct pool_part *part, bool may_use)
{
	struct pool *pool = g_steal_pointer(&part->pool);
	if (!pool)
		return;
	pool->part_count--;
	uint64_t start = part->place.offset;
	if (!may_use && !fallocate(pool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				   (off_t)start, (off_t)part->taken_size))
		add_hole(pool, (struct link_range){ start, start + part->taken_size });
}

void *pool_part_map(const struct pool_part *part)
{
	void *memory = mmap(NULL, part->place.size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_NORESERVE, part->pool->fd, (off_t)part->place.offset);
	return memory == MAP_FAILED ? NULL : memory;
}

ssize_t pool_part_read(const struct pool_part *part, void *bytes, size_t size, uint64_t offset)
{
	offset = MIN(offset, part->place.size);
	return pread(part->pool->fd, bytes, MIN(size, part->place.size - offset),
		     (off_t)(part->place.offset + offset));
}

bool pool_part_write(const struct pool_part *part, const void *bytes, size_t size, uint64_t offset)
{
	return offset <= part->place.size && size <= part->place.size - offset &&
	       pwrite(part->pool->fd, bytes, size, (off_t)(part->place.offset + offset)) ==
		       (ssize_t)size;
}

uint64_t pool_part_seek(const struct pool_part *part, uint64_t offset, int whence)
{
	off_t found = lseek(part->pool->fd, (off_t)(part->place.offset + offset), whence);
	return found < 0 ? part->place.size : MIN(found - part->place.offset, part->place.size);
}
