#include "symbols/image_match.h"

/* Where GNU ld puts a program that is not position-independent. */
#define FIXED_PROGRAM_START 0x400000

/* pprof tells only offsets in the file, and a separate debug file does not tell the layout. */
bool image_match_addresses(const struct profile *profile, const struct image *image,
			   const struct image_file *file)
{
	if (image->modified_ns || !profile_has_trait(profile, RUN_HAS_LOOSE_ADDRESSES))
		return true;
	for (size_t i = 0; i < file->segment_count; i++) {
		uint64_t shift = file->segments[i].address - file->segments[i].offset;
		if (file->segments[i].executable && shift && shift != FIXED_PROGRAM_START)
			return false;
	}
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	return image_file_section(elf, ".text", &header);
}
