#include "profile/machines.h"

static const struct {
	uint32_t machine;
	const char *name;
} machines[] = {
	{ EM_NONE, "" },    { EM_X86_64, "x86_64" }, { EM_AARCH64, "aarch64" },
	{ EM_386, "i386" }, { EM_ARM, "arm" },
};

uint32_t machine_of_host(void)
{
	/* The linker defines this as our own file's header. */
	extern const Elf64_Ehdr own_header __asm__("__ehdr_start");
	return own_header.e_machine;
}

const char *machine_name(uint32_t machine)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		if (machines[i].machine == machine)
			return machines[i].name;
	}
	return "other";
}

bool machines_are_mixed(const struct profile *profile)
{
	bool has_x86_64 = false, has_aarch64 = false;
	table_for_each(id, &profile->tables[PROFILE_IMAGES]) {
		has_x86_64 |= profile_image(profile, id)->machine == EM_X86_64;
		has_aarch64 |= profile_image(profile, id)->machine == EM_AARCH64;
	}
	return has_x86_64 && has_aarch64;
}

const char *machine_suffix(const struct image *image)
{
	return image->machine == EM_X86_64    ? " (x86_64)"
	       : image->machine == EM_AARCH64 ? " (aarch64)"
					      : "";
}

const char *machine_of_run(const struct profile *profile, uint32_t run)
{
	/* Recorders did not say it while there was only one. */
	bool is_recorded =
		!(profile_run(profile, run)->traits & (RUN_IS_IMPORTED | RUN_SUMS_HOSTS));
	return profile_find_setting(profile, run, MACHINE_SETTING)
		       ?: machine_name(is_recorded ? EM_X86_64 : EM_NONE);
}
