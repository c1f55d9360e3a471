#include "profile/machines.h"

#include <glib.h>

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

uint32_t machine_from_name(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		if (g_str_equal(machines[i].name, name))
			return machines[i].machine;
	}
	return EM_NONE;
}
