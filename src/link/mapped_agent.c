#include "link/mapped_agent.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/pools.h"
#include "os/proc_files.h"
#include "os/proc_maps.h"
#include "unwind/code.h"

/* With the ELF header comes the build id. */
#define SIGNATURE_SIZE 1024
#define PAGE ((long)getpagesize())
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

extern const char freestanding_agent_object[];

/* The file is our own, and has one segment of code followed by one of variables. */
static const Elf64_Ehdr *header(void)
{
	return (const Elf64_Ehdr *)freestanding_agent_object;
}

static const Elf64_Phdr *segment_of_type(uint32_t type)
{
	const Elf64_Phdr *segment =
		(const Elf64_Phdr *)(freestanding_agent_object + header()->e_phoff);
	while (segment->p_type != type)
		segment++;
	return segment;
}

static const Elf64_Phdr *code_segment(void)
{
	return segment_of_type(PT_LOAD);
}

static const Elf64_Phdr *variables_segment(void)
{
	return code_segment() + 1;
}

static const Elf64_Shdr *section(size_t index)
{
	return (const Elf64_Shdr *)(freestanding_agent_object + header()->e_shoff) + index;
}

static const Elf64_Shdr *section_of_type(uint32_t type)
{
	size_t index = 0;
	while (section(index)->sh_type != type)
		index++;
	return section(index);
}

static uint64_t page_end(uint64_t address)
{
	return (address + PAGE - 1) & -PAGE;
}

struct link_range mapped_agent_range(const struct mapped_agent *agent)
{
	return (struct link_range){ .start = agent->base,
				    .end = agent->base + page_end(variables_segment()->p_vaddr +
								  variables_segment()->p_memsz) };
}

uint64_t mapped_agent_address(const struct mapped_agent *agent, const char *symbol)
{
	const Elf64_Shdr *table = section_of_type(SHT_SYMTAB);
	const Elf64_Sym *all = (const Elf64_Sym *)(freestanding_agent_object + table->sh_offset);
	const char *names = freestanding_agent_object + section(table->sh_link)->sh_offset;
	for (size_t i = 0; i < table->sh_size / sizeof(*all); i++) {
		if (g_str_equal(names + all[i].st_name, symbol))
			return agent->base + all[i].st_value;
	}
	g_assert_not_reached();
}

static struct cfi_section code_from(uint64_t offset)
{
	return (struct cfi_section){ .bytes = (const uint8_t *)freestanding_agent_object + offset,
				     .size = code_segment()->p_filesz - offset,
				     .address = offset };
}

bool mapped_agent_find_fde(uint64_t offset, struct fde *fde)
{
	static struct cfi_section frames; /* an FDE points to it */
	struct cfi_section index_section = code_from(segment_of_type(PT_GNU_EH_FRAME)->p_vaddr);
	struct cfi_index index;
	if (!cfi_index_open(&index_section, &index))
		return false;
	frames = code_from(index.eh_frame_address);
	return cfi_index_find(&index, &frames, offset, fde);
}

bool mapped_agent_is_signal_return(uint64_t offset)
{
	return offset < code_segment()->p_filesz - CODE_SIGNAL_RETURN_SIZE &&
	       code_is_signal_return(code_from(offset).bytes);
}

bool mapped_agent_read(const struct mapped_agent *agent, const char *symbol, void *bytes,
		       size_t size)
{
	return proc_files_read_memory(agent->pid, mapped_agent_address(agent, symbol), bytes, size);
}

bool mapped_agent_write(const struct mapped_agent *agent, const char *symbol, const void *bytes,
			size_t size)
{
	return proc_files_write_memory(agent->pid, mapped_agent_address(agent, symbol), bytes,
				       size);
}

static void look_at_mapping(void *context, const struct proc_mapping *mapping)
{
	struct mapped_agent *agent = context;
	char start[SIGNATURE_SIZE];
	if (!mapping->inode && mapping->protection == (PROT_READ | PROT_EXEC) &&
	    mapping->end - mapping->start == page_end(code_segment()->p_memsz) &&
	    proc_files_read_memory(agent->pid, mapping->start, start, sizeof(start)) &&
	    !memcmp(start, freestanding_agent_object, sizeof(start)))
		agent->base = mapping->start;
}

struct mapped_agent mapped_agent_find(pid_t pid)
{
	struct mapped_agent agent = { .pid = pid };
	proc_maps_visit(pid, PROC_MAPS_LAYOUT, look_at_mapping, &agent);
	return agent;
}

static bool succeeds(long result)
{
	if (result < 0)
		errno = (int)-result;
	return result >= 0;
}

/* After mlockall() a mapping is filled at once, but not one that grows from an unlocked page. */
static long grow(struct remote_calls *calls, long page, size_t size)
{
	if (page < 0)
		return page;
	REMOTE_CALL(calls, munlock, page, PAGE);
	REMOTE_CALL(calls, madvise, page, PAGE, MADV_DONTDUMP);
	long grown = (long)size == PAGE
			     ? page
			     : REMOTE_CALL(calls, mremap, page, PAGE, (long)size, MREMAP_MAYMOVE);
	if (grown < 0)
		REMOTE_CALL(calls, munmap, page, PAGE);
	return grown;
}

static bool write_image(const struct mapped_agent *agent)
{
	const Elf64_Phdr *variables = variables_segment();
	g_autofree char *data =
		g_memdup2(freestanding_agent_object + variables->p_offset, variables->p_filesz);
	const Elf64_Shdr *table = section_of_type(SHT_RELA);
	const Elf64_Rela *all = (const Elf64_Rela *)(freestanding_agent_object + table->sh_offset);
	for (size_t i = 0; i < table->sh_size / sizeof(*all); i++) {
		uint64_t address = agent->base + all[i].r_addend;
		memcpy(data + (all[i].r_offset - variables->p_vaddr), &address, sizeof(address));
	}
	/* The signature comes last, so that an agent that can be found is whole. */
	return proc_files_write_memory(agent->pid, agent->base + variables->p_vaddr, data,
				       variables->p_filesz) &&
	       proc_files_write_memory(agent->pid, agent->base + SIGNATURE_SIZE,
				       freestanding_agent_object + SIGNATURE_SIZE,
				       code_segment()->p_filesz - SIGNATURE_SIZE) &&
	       proc_files_write_memory(agent->pid, agent->base, freestanding_agent_object,
				       SIGNATURE_SIZE);
}

bool mapped_agent_load(struct mapped_agent *agent, struct remote_calls *calls)
{
	/* A page before the code keeps the kernel from joining that to any other. */
	size_t size = PAGE + mapped_agent_range(&(struct mapped_agent){ 0 }).end;
	long page = REMOTE_CALL(calls, mmap, 0, PAGE, READ_WRITE, ANONYMOUS | MAP_NORESERVE, -1);
	if (page == -ENOSYS)
		page = REMOTE_CALL(calls, mmap, 0, PAGE, READ_WRITE, ANONYMOUS, -1);
	if (page >= 0)
		REMOTE_CALL(calls, madvise, page, PAGE, MADV_NOHUGEPAGE);
	long start = grow(calls, page, size);
	if (!succeeds(start))
		return false;
	struct mapped_agent loaded = { .pid = calls->pid, .base = start + PAGE };
	if (succeeds(REMOTE_CALL(calls, mmap, start + PAGE, (long)code_segment()->p_memsz,
				 PROT_READ | PROT_EXEC, ANONYMOUS | MAP_FIXED, -1)) &&
	    write_image(&loaded)) {
		*agent = loaded;
		return true;
	}
	int cause = errno;
	REMOTE_CALL(calls, munmap, start, (long)size);
	errno = cause;
	return false;
}

uint64_t mapped_agent_scratch(const struct mapped_agent *agent)
{
	return mapped_agent_address(agent, "boot") + offsetof(struct agent_boot, scratch);
}

static int open_in_process(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	return open(path, O_RDWR | O_CLOEXEC);
}

/* Both return our descriptor, and map the file's first page. */
static int share_memfd(const struct mapped_agent *agent, struct remote_calls *calls, long *page)
{
	proc_files_write_memory(agent->pid, mapped_agent_scratch(agent), POOLS_FILE_NAME,
				sizeof(POOLS_FILE_NAME));
	if (!filters_allow_at(calls->seccomp, SYS_close, (const long[6]){ 3 }, calls->place))
		return succeeds(-ENOSYS), -1;
	long theirs = REMOTE_CALL(calls, memfd_create, (long)mapped_agent_scratch(agent),
				  MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (!succeeds(theirs))
		return -1;
	g_autofree char *name = g_strdup_printf("task/%d/fd/%ld", calls->thread->tid, theirs);
	int fd = open_in_process(agent->pid, name);
	int cause = errno;
	if (fd >= 0)
		*page = REMOTE_CALL(calls, mmap, 0, PAGE, READ_WRITE, MAP_SHARED, theirs);
	REMOTE_CALL(calls, close, theirs);
	errno = cause;
	return fd;
}

/* This needs no descriptor in the process, but root outside it. */
static int share_anonymous(const struct mapped_agent *agent, struct remote_calls *calls, long *page)
{
	int cause = errno;
	*page = REMOTE_CALL(calls, mmap, 0, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
	g_autofree char *name = g_strdup_printf("map_files/%lx-%lx", *page, *page + PAGE);
	int fd = *page >= 0 ? open_in_process(agent->pid, name) : -1;
	if (fd < 0 && *page >= 0)
		REMOTE_CALL(calls, munmap, *page, PAGE);
	errno = cause;
	return fd;
}

int mapped_agent_share(const struct mapped_agent *agent, struct remote_calls *calls, size_t size,
		       void **address)
{
	long page = 0;
	int fd = share_memfd(agent, calls, &page);
	if (fd < 0 && (fd = share_anonymous(agent, calls, &page)) < 0)
		return -1;
	long start = grow(calls, page, page_end(size));
	if (succeeds(start) && !ftruncate(fd, (off_t)size)) {
		fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK);
		*address = GSIZE_TO_POINTER(start);
		return fd;
	}
	int cause = errno;
	if (start >= 0)
		REMOTE_CALL(calls, munmap, start, (long)size);
	close(fd);
	errno = cause;
	return -1;
}

static bool write_word(int memory, uint64_t address, uint32_t word)
{
	return pwrite(memory, &word, sizeof(word), (off_t)address) == sizeof(word);
}

/* The process is running, and may be another program by now. A descriptor stays with one. */
void mapped_agent_end_session(const struct mapped_agent *agent)
{
	struct link_member member = { 0 };
	int fd = proc_files_open_memory(agent->pid);
	if (fd < 0)
		return;
	mapped_agent_read(agent, "member", &member, sizeof(member));
	uint64_t session =
		mapped_agent_address(agent, "boot") + offsetof(struct agent_boot, session);
	char start[SIGNATURE_SIZE];
	if (pread(fd, start, sizeof(start), (off_t)agent->base) == sizeof(start) &&
	    !memcmp(start, freestanding_agent_object, sizeof(start))) {
		write_word(fd, session, 0);
		/* Threads may be waiting for a recorder that was killed before it began to listen.
		 */
		if (member.mailbox)
			write_word(fd, (uint64_t)&member.mailbox->is_closed, true);
	}
	close(fd);
}

pid_t mapped_agent_recorder(const struct mapped_agent *agent)
{
	struct link_member member;
	struct {
		uint32_t keeper;
		int32_t pid;
	} recorder;
	return mapped_agent_read(agent, "member", &member, sizeof(member)) &&
			       proc_files_read_memory(agent->pid, (uint64_t)member.mailbox,
						      &recorder, sizeof(recorder)) &&
			       recorder.keeper && !(recorder.keeper & FUTEX_OWNER_DIED)
		       ? recorder.pid
		       : 0;
}

bool mapped_agent_is_idle(const struct mapped_agent *agent)
{
	uint64_t count = 0;
	mapped_agent_read(agent, "thread_slot_count", &count, sizeof(count));
	count = 1 + MIN(count, BOOT_SLOT_COUNT);
	g_autofree char *slots = g_malloc(count * BOOT_SLOT_SIZE);
	if (!mapped_agent_read(agent, "thread_slots", slots, count * BOOT_SLOT_SIZE))
		return false;
	pid_t inner_pid = proc_files_identity(agent->pid).inner_pid;
	for (size_t i = 1; i < count; i++) {
		const struct slot_header *slot =
			(const struct slot_header *)(slots + i * BOOT_SLOT_SIZE);
		/* A fork has the slots of its parent's threads, but not the threads. */
		if (slot->table_uses && (slot->pid == inner_pid || slot->pid < 0))
			return false;
	}
	return true;
}

bool mapped_agent_has_memory(const struct mapped_agent *agent)
{
	struct link_member member;
	return mapped_agent_read(agent, "member", &member, sizeof(member)) && member.mailbox;
}

static int by_start(const void *left_pointer, const void *right_pointer)
{
	const struct link_range *left = left_pointer;
	const struct link_range *right = right_pointer;
	return (left->start > right->start) - (left->start < right->start);
}

/* Sorted. */
static GArray *list_memory(const struct mapped_agent *agent)
{
	GArray *ranges = g_array_new(false, true, sizeof(struct link_range));
	uint64_t regions = mapped_agent_address(agent, "regions");
	uint64_t count = 0;
	proc_files_read_memory(agent->pid, regions, &count, sizeof(count));
	g_array_set_size(ranges, MIN(count, BOOT_MAX_REGIONS));
	proc_files_read_memory(agent->pid, regions + offsetof(struct agent_regions, ranges),
			       ranges->data, ranges->len * sizeof(struct link_range));
	struct link_member member = { 0 };
	mapped_agent_read(agent, "member", &member, sizeof(member));
	uint64_t mailbox = (uint64_t)member.mailbox;
	uint64_t anchor = (uint64_t)member.anchor;
	const struct link_range shared[] = {
		{ mailbox, mailbox ? page_end(mailbox + sizeof(*member.mailbox)) : 0 },
		{ anchor, anchor ? anchor + PAGE : 0 }
	};
	g_array_append_vals(ranges, shared, G_N_ELEMENTS(shared));
	g_array_sort(ranges, by_start);
	return ranges;
}

bool mapped_agent_release(const struct mapped_agent *agent, struct remote_calls *calls)
{
	g_autoptr(GArray) ranges = list_memory(agent);
	/* The list goes first, since the program may get the same addresses before anyone reads it.
	 */
	g_autofree char *zeros = g_malloc0(PAGE);
	uint64_t start = agent->base + variables_segment()->p_vaddr + variables_segment()->p_filesz;
	if (!succeeds(REMOTE_CALL(calls, madvise, (long)page_end(start),
				  (long)(mapped_agent_range(agent).end - page_end(start)),
				  MADV_DONTNEED)) ||
	    !proc_files_write_memory(agent->pid, start, zeros, page_end(start) - start))
		return false;
	for (size_t i = 0; i < ranges->len;) {
		struct link_range run = g_array_index(ranges, struct link_range, i++);
		while (i < ranges->len &&
		       g_array_index(ranges, struct link_range, i).start == run.end)
			run.end = g_array_index(ranges, struct link_range, i++).end;
		if (run.start < run.end)
			REMOTE_CALL(calls, munmap, (long)run.start, (long)(run.end - run.start));
	}
	return true;
}

void mapped_agent_read_filters(pid_t pid, uint64_t address, struct filters *seccomp)
{
	size_t head = offsetof(struct filters, instructions);
	if (!proc_files_read_memory(pid, address, seccomp, head) ||
	    seccomp->length > FILTERS_MAX_INSTRUCTIONS ||
	    !proc_files_read_memory(pid, address + head, seccomp->instructions,
				    seccomp->length * sizeof(*seccomp->instructions)))
		memset(seccomp, 0, head);
	/* The kernel's count tells us afresh whether any is missing. */
	seccomp->has_unknown = false;
}
