/*
 * The words in which refusals name what is missing. They stand here so that `tally doctor` knows
 * them again in any message or gap, and can turn them into a command (cli/doctor/remedy.c).
 */
#pragma once

#define ADVICE_BPF "CAP_BPF and CAP_PERFMON"
#define ADVICE_BPF_FILTERED "a container needs " ADVICE_BPF
#define ADVICE_PERF_EVENTS "set the sysctl kernel.perf_event_paranoid to 2"
#define ADVICE_KERNEL_EVENTS "root, CAP_PERFMON, or a kernel.perf_event_paranoid of 1"
#define ADVICE_PERF_EVENTS_FILTERED "in a container add --cap-add PERFMON"
#define ADVICE_KERNEL_ADDRESSES "root or CAP_SYSLOG"
#define ADVICE_KERNEL_POINTERS "set the sysctl kernel.kptr_restrict to 1"
#define ADVICE_TRACEPOINTS "those need root"
#define ADVICE_TRACEFS "mount -t tracefs none /sys/kernel/tracing"
#define ADVICE_PTRACE "CAP_SYS_PTRACE"
#define ADVICE_YAMA "Yama forbids tracing it"
#define ADVICE_SANDBOX "run it outside the sandbox"
#define ADVICE_CACHE_FOLDER "set XDG_CACHE_HOME to a folder of your own"
#define ADVICE_FILE_SIZE "raise ulimit -f"
#define ADVICE_LIBC_DEBUG_FILE "install its debug package"
#define ADVICE_DEBUGINFOD_URLS "DEBUGINFOD_URLS names no server"
#define ADVICE_DEBUGINFOD_LIBRARY "install libdebuginfod"
#define ADVICE_DEBUGINFOD_TIMEOUT "raise DEBUGINFOD_TIMEOUT"

/* What no command can change. */
#define ADVICE_NO_COUNTERS "this machine has no hardware counters"
#define ADVICE_NO_COUNTING "exact counts need x86-64"
#define ADVICE_NO_TRACING "Yama forbids all tracing until a reboot"
#define ADVICE_NO_CACHE \
	"a tally with file capabilities keeps no cache, since its user could forge one"
#define ADVICE_OLD_KERNEL "it needs Linux 5.15 with BTF"
