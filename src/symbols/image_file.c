#include "symbols/image_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "profile/machines.h"

#define MAX_GUARDED_SIZE (1 << 20)
#define MAX_BUILD_ID_SIZE 64

struct parked_file {
	GMutex lock;
	unsigned use_count;
	void *content; /* or NULL */
	char **paths;
};

Elf *image_file_elf(const struct image_file *file)
{
	elf_version(EV_CURRENT);
	return elf_begin(file->fd, ELF_C_READ, NULL);
}

Elf_Scn *image_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;
	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && !g_strcmp0(elf_strptr(elf, names, header->sh_name), name))
			return section;
	}
	return NULL;
}

static struct segment segment_from(const struct image_file *file, const GElf_Phdr *header)
{
	uint64_t file_size = file->status.st_size;
	uint64_t offset = MIN(header->p_offset, file_size);
	return (struct segment){
		.address = header->p_vaddr,
		.offset = offset,
		.size = MIN(header->p_filesz, file_size - offset),
		.executable = header->p_flags & PF_X,
	};
}

static void read_soname(struct image_file *file, Elf *elf, const GElf_Phdr *dynamic)
{
	Elf_Data *data =
		elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
	uint64_t strings = 0;
	uint64_t name = 0;
	GElf_Dyn entry;
	for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_STRTAB)
			strings = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_SONAME)
			name = entry.d_un.d_val;
	}
	char text[NAME_MAX + 1] = "";
	if (name && image_file_read(file, strings + name, text, NAME_MAX) && *text)
		file->soname = g_strdup(text);
}

static void read_program_headers(struct image_file *file, Elf *elf)
{
	GElf_Phdr dynamic = { 0 };
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && file->segment_count < IMAGE_FILE_MAX_SEGMENTS)
			file->segments[file->segment_count++] = segment_from(file, &header);
		else if (header.p_type == PT_GNU_EH_FRAME)
			file->eh_frame_header = segment_from(file, &header);
		else if (header.p_type == PT_INTERP)
			file->has_interpreter = true;
		else if (header.p_type == PT_DYNAMIC)
			dynamic = header;
	}
	if (dynamic.p_filesz)
		read_soname(file, elf, &dynamic);
}

char *image_file_format_id(const void *id, ssize_t size)
{
	GString *text = g_string_new(NULL);
	for (ssize_t i = 0; i < size && size <= MAX_BUILD_ID_SIZE; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)id)[i]);
	return g_string_free(text, false);
}

static bool read_headers(struct image_file *file)
{
	if (fstat(file->fd, &file->status) || !S_ISREG(file->status.st_mode))
		return false;
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header))
		return false;
	file->modified_ns =
		file->status.st_mtim.tv_sec * INT64_C(1000000000) + file->status.st_mtim.tv_nsec;
	file->entry = header.e_entry;
	file->machine = header.e_machine;
	file->is_native = header.e_ident[EI_CLASS] == ELFCLASS64 &&
			  header.e_ident[EI_DATA] == ELFDATA2LSB &&
			  header.e_machine == machine_of_host();
	const void *id = NULL;
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
	file->build_id = image_file_format_id(id, id_size);
	read_program_headers(file, elf);
	return true;
}

struct image_file *image_file_new(int fd, const char *path)
{
	if (fd < 0)
		return NULL;
	AUTO(image_file) file = g_atomic_rc_box_new0(struct image_file);
	file->fd = fd;
	file->path = g_strdup(path);
	return read_headers(file) ? g_steal_pointer(&file) : NULL;
}

struct image_file *image_file_open(const char *path)
{
	/* The path may come from a file that we do not trust, and a FIFO would block the open. */
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	return image_file_new(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
}

static int open_bytes(const void *bytes, size_t size)
{
	int fd = memfd_create("tally-image", MFD_CLOEXEC);
	if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

struct image_file *image_file_from_bytes(const void *bytes, size_t size, const char *path)
{
	int fd = open_bytes(bytes, size);
	struct image_file *file = image_file_new(fd, path);
	if (file)
		file->modified_ns = 0;
	return file;
}

bool image_file_is_small(const struct stat *status)
{
	return status->st_size <= MAX_GUARDED_SIZE;
}

struct image_file *image_file_new_guarded(int fd, const char *path)
{
	struct image_file *file = image_file_new(fd, path);
	if (!file || !image_file_is_small(&file->status))
		return file;
	int copy = memfd_create("tally-image", MFD_CLOEXEC);
	if (copy < 0)
		return file;
	off_t offset = 0;
	if (sendfile(copy, fd, &offset, file->status.st_size) == file->status.st_size &&
	    image_file_is_intact(file) && dup3(copy, fd, O_CLOEXEC) >= 0)
		fstat(fd, &file->status);
	close(copy);
	return file;
}

void image_file_park(struct image_file *file, char **paths)
{
	size_t size = file->status.st_size;
	g_autofree void *content = image_file_is_small(&file->status) ? g_malloc(size) : NULL;
	bool is_kept = content && pread(file->fd, content, size, 0) == (ssize_t)size &&
		       image_file_is_intact(file);
	file->parked = g_new(struct parked_file, 1);
	*file->parked = (struct parked_file){ .content = is_kept ? g_steal_pointer(&content) : NULL,
					      .paths = is_kept ? NULL : g_strdupv(paths) };
	g_mutex_init(&file->parked->lock);
	close(file->fd);
	file->fd = -1;
}

static bool is_same_file(const struct image_file *file, const struct stat *status)
{
	return status->st_dev == file->status.st_dev && status->st_ino == file->status.st_ino &&
	       image_file_same_content(&file->status, status);
}

static int open_again(const struct image_file *file)
{
	if (file->parked->content)
		return open_bytes(file->parked->content, file->status.st_size);
	for (char **path = file->parked->paths; *path; path++) {
		struct stat status;
		if (stat(*path, &status) || !is_same_file(file, &status))
			continue;
		int fd = open(*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd >= 0 && !fstat(fd, &status) && is_same_file(file, &status))
			return fd;
		if (fd >= 0)
			close(fd);
	}
	return -1;
}

struct image_file_use image_file_use(const struct image_file *file)
{
	if (!file || !file->parked)
		return (struct image_file_use){ 0 };
	struct image_file_use use = { .file = (struct image_file *)file };
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->parked->lock);
	if (!file->parked->use_count++)
		use.file->fd = open_again(file);
	return use;
}

void image_file_use_deinit(struct image_file_use *use)
{
	struct image_file *file = use->file;
	if (!file)
		return;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->parked->lock);
	if (--file->parked->use_count || file->fd < 0)
		return;
	close(file->fd);
	file->fd = -1;
}

static const uint8_t *content_of(const struct image_file *file)
{
	return file->parked ? file->parked->content : NULL;
}

struct image_file *image_file_ref(struct image_file *file)
{
	return g_atomic_rc_box_acquire(file);
}

static void clear_file(void *pointer)
{
	struct image_file *file = pointer;
	if (file->parked) {
		g_mutex_clear(&file->parked->lock);
		g_free(file->parked->content);
		g_strfreev(file->parked->paths);
		g_free(file->parked);
	} else {
		close(file->fd);
	}
	g_free(file->path);
	g_free(file->build_id);
	g_free(file->soname);
}

void image_file_free(struct image_file *file)
{
	g_atomic_rc_box_release_full(file, clear_file);
}

/* The change time is left out, since deleting or renaming the file moves it too. */
bool image_file_same_content(const struct stat *before, const struct stat *after)
{
	return before->st_size == after->st_size &&
	       before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
	       before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

bool image_file_is_intact(const struct image_file *file)
{
	if (content_of(file))
		return true;
	SCOPED(image_file_use) use = image_file_use(file);
	struct stat now;
	return !fstat(file->fd, &now) && image_file_same_content(&file->status, &now);
}

const struct segment *image_file_segment(const struct image_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		if (address - file->segments[i].address < file->segments[i].size)
			return &file->segments[i];
	}
	return NULL;
}

size_t image_file_read(const struct image_file *file, uint64_t address, void *bytes, size_t size)
{
	const struct segment *segment = image_file_segment(file, address);
	if (!segment)
		return 0;
	uint64_t distance = address - segment->address;
	uint64_t offset = segment->offset - file->base + distance;
	size = MIN(size, segment->size - distance);
	if (content_of(file)) {
		memcpy(bytes, content_of(file) + offset, size);
		return size;
	}
	SCOPED(image_file_use) use = image_file_use(file);
	ssize_t count = pread(file->fd, bytes, size, (off_t)offset);
	return count > 0 && image_file_is_intact(file) ? (size_t)count : 0;
}

GBytes *image_file_read_bytes(const struct image_file *file, uint64_t address, size_t size)
{
	const struct segment *segment = image_file_segment(file, address);
	size = segment ? MIN(size, segment->size - (address - segment->address)) : 0;
	void *bytes = g_try_malloc(size);
	return g_bytes_new_take(bytes, bytes ? image_file_read(file, address, bytes, size) : 0);
}

uint64_t image_file_address_of(const struct image_file *file, uint64_t offset)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		if (offset - file->segments[i].offset < file->segments[i].size)
			return offset - file->segments[i].offset + file->segments[i].address;
	}
	return offset;
}
