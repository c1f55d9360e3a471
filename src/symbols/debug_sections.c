#include "symbols/debug_sections.h"

#include <libdeflate.h>
#include <zstd.h>

#include "os/pages.h"

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */
#define MAX_INFLATED_SIZE (UINT64_C(16) << 30)
/* No data is compressed further by these formats. */
#define MAX_ZLIB_RATIO 1032
#define MAX_ZSTD_RATIO 32768

/* libdw reads and inflates every section that it knows, and these large ones name nothing. */
static const char *const unused[] = {
	".debug_loc",	".debug_loclists", ".debug_macro",   ".debug_macinfo",
	".debug_frame", ".debug_pubnames", ".debug_aranges", ".debug_pubtypes",
};

static const char *const used[] = {
	".debug_info",	 ".debug_abbrev",   ".debug_line", ".debug_line_str",	 ".debug_str",
	".debug_ranges", ".debug_rnglists", ".debug_addr", ".debug_str_offsets", ".debug_types",
};

/* The size is only claimed, and memory is reserved for all of it. */
static bool is_plausible(const GElf_Chdr *format, size_t compressed_size)
{
	uint64_t ratio = format->ch_type == COMPRESSED_WITH_ZSTD ? MAX_ZSTD_RATIO : MAX_ZLIB_RATIO;
	return format->ch_size <= MAX_INFLATED_SIZE && format->ch_size / ratio <= compressed_size;
}

static bool decompress(const GElf_Chdr *format, const void *from, size_t from_size, void *to)
{
	if (format->ch_type == COMPRESSED_WITH_ZSTD)
		return ZSTD_decompress(to, format->ch_size, from, from_size) == format->ch_size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole =
		inflater && format->ch_type == ELFCOMPRESS_ZLIB &&
		!libdeflate_zlib_decompress(inflater, from, from_size, to, format->ch_size, NULL);
	libdeflate_free_decompressor(inflater);
	return is_whole;
}

/* libdeflate is three times as fast as libelf's zlib, and Debian 12's libelf knows no zstd. */
static void inflate_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header, GPtrArray *buffers)
{
	GElf_Chdr format;
	size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *views[] = { elf_rawdata(section, NULL), elf_getdata(section, NULL) };
	if (!views[0] || !views[1] || views[0]->d_size < skipped ||
	    !gelf_getchdr(section, &format) || !is_plausible(&format, views[0]->d_size))
		return;
	g_autofree void *bytes = g_try_malloc(format.ch_size);
	if (!bytes || !decompress(&format, (const uint8_t *)views[0]->d_buf + skipped,
				  views[0]->d_size - skipped, bytes))
		return;
	pages_discard(views[0]->d_buf, views[0]->d_size);
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		views[i]->d_buf = bytes;
		views[i]->d_size = format.ch_size;
		views[i]->d_type = ELF_T_BYTE;
	}
	header->sh_flags &= ~SHF_COMPRESSED;
	header->sh_size = format.ch_size;
	gelf_update_shdr(section, header);
	g_ptr_array_add(buffers, g_steal_pointer(&bytes));
}

GPtrArray *debug_sections_prepare(Elf *elf)
{
	GElf_Shdr header;
	for (size_t i = 0; i < G_N_ELEMENTS(unused); i++) {
		Elf_Scn *section = image_file_section(elf, unused[i], &header);
		header.sh_type = SHT_NOBITS;
		if (section)
			gelf_update_shdr(section, &header);
	}
	GPtrArray *buffers = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(used); i++) {
		Elf_Scn *section = image_file_section(elf, used[i], &header);
		if (section && header.sh_flags & SHF_COMPRESSED)
			inflate_section(elf, section, &header, buffers);
	}
	return buffers;
}

void debug_sections_end_strings(Elf *elf)
{
	size_t names;
	if (elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		bool has_strings = name && (g_str_has_suffix(name, "_str") ||
					    g_str_has_suffix(name, "_str.dwo"));
		Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;
		if (data && data->d_buf && data->d_size)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

void debug_sections_empty(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = image_file_section(elf, name, &header);
	/* Which of the two libdw holds depends on its version. */
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		if (views[i])
			views[i]->d_size = 0;
	}
}
