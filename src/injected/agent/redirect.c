#include "injected/agent/redirect.h"

#include <dlfcn.h>
#include <string.h>

#include "injected/agent/exports.h"
#include "injected/agent/hooks_libc_copies.h"
#include "injected/agent/thread.h"

#pragma weak _dl_find_object

#define MAX_NAME_SIZE 64

/* A child inherits this, as it does the changed symbols. The loader's lock guards it. */
static bool has_redirected_program;

const struct link_map *redirect_namespace(size_t number)
{
	const struct r_debug_extended *space = next.namespaces;
	for (; space && number; number--)
		space = next.namespaces->base.r_version >= 2 ? space->r_next : NULL;
	return space ? space->base.r_map : NULL;
}

bool redirect_is_libc(const struct link_map *library)
{
	struct exports exports;
	return library->l_name && strstr(library->l_name, "libc.so") &&
	       exports_open(library, &exports) && exports_find(&exports, "__libc_malloc", NULL);
}

static bool open_around(uint64_t address, struct exports *exports)
{
	struct dl_find_object found;
	return !_dl_find_object((void *)address, &found) &&
	       exports_open(found.dlfo_link_map, exports);
}

/* Versions of the name that are other functions stay as they are. */
static void redirect(const struct exports *library, const char *name, const void *function,
		     const void *hook)
{
	for (Elf64_Sym *symbol = NULL; (symbol = exports_find(library, name, symbol));) {
		if (exports_address(library, symbol) == function)
			__atomic_store_n(&symbol->st_value, (uint64_t)hook - library->base,
					 __ATOMIC_RELEASE);
	}
}

/* What our hook of that name calls, if next.h lists it. Names for large files are aliases. */
static void *listed_function(const char *name)
{
	char plain[MAX_NAME_SIZE];
	const char *suffix = strstr(name, "64");
	if (!suffix || strlen(name) >= sizeof(plain))
		return next_listed(name);
	stpcpy(mempcpy(plain, name, suffix - name), suffix + strlen("64"));
	return next_listed(plain);
}

static void redirect_to_our_exports(const struct exports *library)
{
	struct exports agent;
	if (!open_around(places.agent.start, &agent))
		return;
	uint32_t number, end;
	for (exports_count(&agent, &number, &end); number < end; number++) {
		const char *name = agent.names + agent.symbols[number].st_name;
		void *hook = exports_address(&agent, &agent.symbols[number]);
		void *function = listed_function(name);
		if (function)
			redirect(library, name, function, hook);
	}
}

/* Leaves out what already leads to a hook. */
static void redirect_to_copy(const struct exports *libc, size_t space)
{
	for (size_t i = 0; i < LIBC_COPY_FUNCTION_COUNT; i++) {
		const char *name = libc_copy_names[i];
		void *function = exports_address(libc, exports_find(libc, name, NULL));
		if (!function || range_holds(places.agent, (uint64_t)function))
			continue;
		void *hook = libc_copy_hook(space, i, function);
		redirect(libc, name, function, hook);
		if (!strcmp(name, "mmap"))
			redirect(libc, "mmap64", function, hook);
	}
}

static void redirect_program(void)
{
	struct exports library;
	if (open_around(places.libc.start, &library) && exports_set_writable(&library, true)) {
		redirect_to_our_exports(&library);
		redirect_to_copy(&library, 0);
		exports_set_writable(&library, false);
	}
	if (!places.allocator_is_libc && open_around(places.allocator.start, &library) &&
	    exports_set_writable(&library, true)) {
		redirect_to_our_exports(&library);
		exports_set_writable(&library, false);
	}
}

/* _dl_find_object() learns of a library once it is bound. */
static bool is_unbound(const struct link_map *library)
{
	struct dl_find_object found;
	return _dl_find_object(library->l_ld, &found);
}

static void redirect_task(struct thread *thread, void *unused)
{
	if (!has_redirected_program)
		redirect_program();
	has_redirected_program = true;
	for (size_t space = 1; space < MAX_NAMESPACES; space++) {
		const struct link_map *library = redirect_namespace(space);
		while (library && !redirect_is_libc(library))
			library = library->l_next;
		struct exports libc;
		if (library && is_unbound(library) && exports_open(library, &libc) &&
		    exports_set_writable(&libc, true)) {
			redirect_to_copy(&libc, space);
			exports_set_writable(&libc, false);
		}
	}
}

void redirect_new_libraries(void)
{
	if (!has_redirected_program || (next.namespaces && next.namespaces->base.r_version >= 2))
		thread_run(redirect_task, NULL);
}
