#include "cli/doctor/remedy.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/advice.h"
#include "os/proc_files.h"

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)
#define PATIENT_TIMEOUT 60

enum cure {
	CURE_NONE,	 /* nothing can help */
	CURE_PRIVILEGE,	 /* the capabilities, or root */
	CURE_UNFILTERED, /* a container's filter lets a call pass for those with the capabilities */
	CURE_SYSCTL,
	CURE_MOUNT,
	CURE_PACKAGE,
	CURE_SHELL, /* a variable or a limit */
	CURE_SERVER,
	CURE_CACHE_FOLDER,
};

/* A message may hold several. The first that gives a remedy counts, so greater needs come first. */
static const struct advice {
	const char *words;
	enum cure cure;
	uint64_t capabilities;
	const char *argument;
} advices[] = {
	{ .words = ADVICE_NO_COUNTERS, .cure = CURE_NONE },
	{ .words = ADVICE_NO_COUNTING, .cure = CURE_NONE },
	{ .words = ADVICE_NO_CACHE, .cure = CURE_NONE },
	{ .words = ADVICE_OLD_KERNEL, .cure = CURE_NONE },
	{ .words = ADVICE_BPF_FILTERED,
	  .cure = CURE_UNFILTERED,
	  .capabilities = CAPABILITY(BPF) | CAPABILITY(PERFMON) },
	{ .words = ADVICE_BPF,
	  .cure = CURE_PRIVILEGE,
	  .capabilities = CAPABILITY(BPF) | CAPABILITY(PERFMON) },
	{ .words = ADVICE_KERNEL_EVENTS,
	  .cure = CURE_SYSCTL,
	  .argument = "kernel.perf_event_paranoid=1" },
	{ .words = ADVICE_PERF_EVENTS,
	  .cure = CURE_SYSCTL,
	  .argument = "kernel.perf_event_paranoid=2" },
	{ .words = ADVICE_PERF_EVENTS_FILTERED,
	  .cure = CURE_UNFILTERED,
	  .capabilities = CAPABILITY(PERFMON) },
	{ .words = ADVICE_KERNEL_POINTERS,
	  .cure = CURE_SYSCTL,
	  .argument = "kernel.kptr_restrict=1" },
	{ .words = ADVICE_KERNEL_ADDRESSES,
	  .cure = CURE_PRIVILEGE,
	  .capabilities = CAPABILITY(SYSLOG) },
	{ .words = ADVICE_TRACEPOINTS,
	  .cure = CURE_PRIVILEGE,
	  .capabilities = CAPABILITY(PERFMON) },
	{ .words = ADVICE_TRACEFS, .cure = CURE_MOUNT, .capabilities = CAPABILITY(SYS_ADMIN) },
	{ .words = ADVICE_NO_TRACING, .cure = CURE_NONE },
	{ .words = ADVICE_SANDBOX, .cure = CURE_UNFILTERED },
	{ .words = ADVICE_YAMA, .cure = CURE_PRIVILEGE, .capabilities = CAPABILITY(SYS_PTRACE) },
	{ .words = ADVICE_PTRACE, .cure = CURE_PRIVILEGE, .capabilities = CAPABILITY(SYS_PTRACE) },
	{ .words = ADVICE_CACHE_FOLDER, .cure = CURE_CACHE_FOLDER },
	{ .words = ADVICE_FILE_SIZE, .cure = CURE_SHELL, .argument = "ulimit -f unlimited" },
	{ .words = ADVICE_LIBC_DEBUG_FILE, .cure = CURE_PACKAGE, .argument = "libc6-dbg" },
	{ .words = ADVICE_DEBUGINFOD_LIBRARY, .cure = CURE_PACKAGE, .argument = "libdebuginfod1" },
	{ .words = ADVICE_DEBUGINFOD_URLS, .cure = CURE_SERVER },
	{ .words = ADVICE_DEBUGINFOD_TIMEOUT,
	  .cure = CURE_SHELL,
	  .argument = "export DEBUGINFOD_TIMEOUT=" G_STRINGIFY(PATIENT_TIMEOUT) },
};

/* For messages that say no more than this. */
static const struct advice hints[] = {
	{ .words = " as root", .cure = CURE_PRIVILEGE, .capabilities = CAPABILITY(SYS_PTRACE) },
	{ .words = "Operation not permitted", .cure = CURE_UNFILTERED },
	{ .words = "Function not implemented", .cure = CURE_UNFILTERED },
};

static const char *const capability_names[] = {
	[CAP_SYS_PTRACE] = "SYS_PTRACE",
	[CAP_SYS_ADMIN] = "SYS_ADMIN",
	[CAP_SYSLOG] = "SYSLOG",
	[CAP_PERFMON] = "PERFMON",
	[CAP_BPF] = "BPF",
};

static uint64_t capabilities_lacked(uint64_t wanted)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	syscall(SYS_capget, &header, sets);
	uint64_t held = sets[0].effective | (uint64_t)sets[1].effective << 32;
	if (held & CAPABILITY(SYS_ADMIN))
		held |= CAPABILITY(BPF) | CAPABILITY(PERFMON);
	return wanted & ~held;
}

static bool sudo_would_give(uint64_t wanted)
{
	for (size_t number = 0; number < G_N_ELEMENTS(capability_names); number++) {
		/* A kernel from before a capability does not know its number. */
		if (wanted >> number & 1 && !prctl(PR_CAPBSET_READ, number, 0, 0, 0))
			return false;
	}
	return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
}

/* There capabilities count for nothing that the kernel guards as a whole. */
static bool is_in_user_namespace(void)
{
	g_autofree char *map = proc_files_read(getpid(), "uid_map", NULL);
	return map && !strstr(map, "4294967295");
}

static bool is_debian(void)
{
	return g_file_test("/etc/debian_version", G_FILE_TEST_EXISTS);
}

static struct remedy as_administrator(const char *program, const char *argument, bool is_for_host)
{
	return (struct remedy){ .command = g_strconcat(is_for_host || geteuid() ? "sudo " : "",
						       program, argument, NULL),
				.is_for_host = is_for_host };
}

static struct remedy start_container(uint64_t capabilities, const char *options)
{
	GString *command = g_string_new("docker run");
	if (capabilities && geteuid())
		g_string_append(command, " --user root");
	for (size_t number = 0; number < G_N_ELEMENTS(capability_names); number++) {
		if (capabilities >> number & 1)
			g_string_append_printf(command, " --cap-add %s", capability_names[number]);
	}
	g_string_append_printf(command, "%s IMAGE", options);
	return (struct remedy){ .command = g_string_free(command, false), .is_for_host = true };
}

static struct remedy gain_privilege(uint64_t capabilities, const char *usage)
{
	if (is_in_user_namespace())
		return as_administrator("tally ", usage, true);
	if (geteuid() && sudo_would_give(capabilities))
		return as_administrator("tally ", usage, false);
	if (geteuid() || capabilities_lacked(capabilities))
		return start_container(capabilities, "");
	return (struct remedy){ 0 };
}

/* Without a filter, the kernel was built without the call, or a security module refuses it. */
static struct remedy leave_filter(uint64_t capabilities, const char *usage)
{
	if (capabilities && is_in_user_namespace())
		return as_administrator("tally ", usage, true);
	if (capabilities_lacked(capabilities))
		return start_container(capabilities, "");
	if (!prctl(PR_GET_SECCOMP, 0, 0, 0, 0))
		return (struct remedy){ 0 };
	return start_container(capabilities, " --security-opt seccomp=unconfined");
}

static struct remedy set_sysctl(const char *setting)
{
	struct statvfs settings;
	bool is_locked = statvfs("/proc/sys/kernel", &settings) || settings.f_flag & ST_RDONLY;
	return as_administrator("sysctl ", setting,
				is_locked || is_in_user_namespace() ||
					(geteuid() && !sudo_would_give(0)));
}

static struct remedy mount_tracefs(uint64_t capabilities)
{
	if (!capabilities_lacked(capabilities) && !is_in_user_namespace())
		return as_administrator(ADVICE_TRACEFS, "", false);
	return start_container(CAPABILITY(PERFMON),
			       " -v /sys/kernel/tracing:/sys/kernel/tracing:ro");
}

static struct remedy name_server(void)
{
	g_autofree char *system = g_get_os_info(G_OS_INFO_KEY_ID);
	const char *url = !g_strcmp0(system, "debian")	 ? "https://debuginfod.debian.net"
			  : !g_strcmp0(system, "ubuntu") ? "https://debuginfod.ubuntu.com"
							 : "https://debuginfod.elfutils.org";
	return (struct remedy){ .command = g_strconcat("export DEBUGINFOD_URLS=", url, NULL) };
}

static struct remedy follow(const struct advice *advice, const char *usage)
{
	switch (advice->cure) {
	case CURE_NONE:
		return (struct remedy){ .is_impossible = true };
	case CURE_PRIVILEGE:
		return gain_privilege(advice->capabilities, usage);
	case CURE_UNFILTERED:
		return leave_filter(advice->capabilities, usage);
	case CURE_SYSCTL:
		return set_sysctl(advice->argument);
	case CURE_MOUNT:
		return mount_tracefs(advice->capabilities);
	case CURE_PACKAGE:
		return is_debian() ? as_administrator("apt install ", advice->argument, false)
				   : (struct remedy){ 0 };
	case CURE_SHELL:
		return (struct remedy){ .command = g_strdup(advice->argument) };
	case CURE_SERVER:
		return name_server();
	case CURE_CACHE_FOLDER:
		return (struct remedy){ .command = g_strdup_printf(
						"export XDG_CACHE_HOME=/var/tmp/cache-%u",
						geteuid()) };
	}
	return (struct remedy){ 0 };
}

static bool find(const struct advice *list, size_t count, const char *refusal, const char *usage,
		 struct remedy *remedy)
{
	for (size_t i = 0; i < count && !remedy->command && !remedy->is_impossible; i++) {
		if (strstr(refusal, list[i].words))
			*remedy = follow(&list[i], usage ?: "");
	}
	return remedy->command || remedy->is_impossible;
}

struct remedy remedy_for(const char *refusal, const char *usage)
{
	struct remedy remedy = { 0 };
	if (!find(advices, G_N_ELEMENTS(advices), refusal, usage, &remedy))
		find(hints, G_N_ELEMENTS(hints), refusal, usage, &remedy);
	return remedy;
}

void remedy_deinit(struct remedy *remedy)
{
	g_free(remedy->command);
}

bool remedy_is_privilege(const char *refusal)
{
	for (size_t i = 0; i < G_N_ELEMENTS(advices); i++) {
		if (advices[i].cure >= CURE_PRIVILEGE && advices[i].cure <= CURE_MOUNT &&
		    strstr(refusal, advices[i].words))
			return true;
	}
	return false;
}
