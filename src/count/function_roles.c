#include "count/function_roles.h"

#include <glib.h>
#include <string.h>

#include "injected/translator/layout.h"

/* Without the prefixes that their aliases have. A star stands for any ending. */
static const struct {
	const char *names;
	enum function_role role;
} roles[] = {
	{ "malloc valloc pvalloc mallocx _Znwm* _Znam* __rust_alloc*", FUNCTION_ALLOCATES },
	{ "calloc", FUNCTION_ALLOCATES_ARRAY },
	{ "memalign aligned_alloc", FUNCTION_ALLOCATES_ALIGNED },
	{ "posix_memalign", FUNCTION_ALLOCATES_INDIRECTLY },
	{ "realloc rallocx", FUNCTION_RESIZES },
	{ "free cfree free_sized dallocx sdallocx _ZdlPv* _ZdaPv* __rust_dealloc", FUNCTION_FREES },
	{ "sem_post", FUNCTION_POSTS },
	{ "sem_wait sem_trywait sem_timedwait sem_timedwait64 sem_clockwait sem_clockwait64 "
	  "pthread_join pthread_tryjoin_np pthread_timedjoin_np pthread_clockjoin_np thrd_join",
	  FUNCTION_AWAITS },
	{ "pthread_barrier_wait", FUNCTION_MEETS },
	{ "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait cnd_wait cnd_timedwait",
	  FUNCTION_SLEEPS },
};

static const char alias_prefixes[] = "__libc_ __new_ ___ __ tc_ mi_ je_";

/* The C library and the allocators, as files and as parts of a static program. */
static const char quiet_files[] = "libc.so* libc-* libpthread* ld-* libjemalloc* libtcmalloc* "
				  "libmimalloc* libgcc_s*";
static const char quiet_functions[] =
	"_IO_* _int_* _dl_* __pthread* ___pthread* pthread_* __lll_* "
	"__vfprintf* __printf* __condvar* __new_sem* __futex* __lock* "
	"__unlock* __fwritex __stdio* puts fwrite fputs fputc putchar "
	"GOMP_critical* GOMP_atomic* omp_set_* omp_unset_*";

static const char thread_files[] = "libgomp* libomp* libiomp*";

/* Returns the length of the word in `list` that matches, or 0. */
static size_t match(const char *list, const char *name, bool are_prefixes)
{
	for (size_t length; (length = strcspn(list, " ")); list += length + (list[length] != 0)) {
		bool has_star = list[length - 1] == '*';
		if (*list == *name && !strncmp(list, name, length - has_star) &&
		    (are_prefixes || has_star || !name[length] || name[length] == '@'))
			return length;
	}
	return 0;
}

uint32_t function_roles_of(const char *symbol, const char *path)
{
	const char *slash = strrchr(path, '/');
	uint32_t flags = match(quiet_files, slash ? slash + 1 : path, false) ||
					 (symbol && match(quiet_functions, symbol, false))
				 ? FUNCTION_NEVER_WAITS
				 : 0;
	if (match(thread_files, slash ? slash + 1 : path, false))
		flags |= FUNCTION_RUNS_THREADS;
	const char *bare = symbol ? symbol + match(alias_prefixes, symbol, true) : NULL;
	for (size_t i = 0; symbol && i < G_N_ELEMENTS(roles); i++) {
		/* The forms of new and delete that are given a place do nothing. */
		if ((match(roles[i].names, bare, false) || match(roles[i].names, symbol, false)) &&
		    !g_str_has_suffix(symbol, "mPv") && !g_str_has_suffix(symbol, "PvS_"))
			return FUNCTION_NEVER_WAITS | roles[i].role << FUNCTION_ROLE_SHIFT;
	}
	return flags;
}
