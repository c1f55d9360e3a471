#include "os/library.h"

#include <dlfcn.h>

bool library_load(const char *soname, const struct library_function *functions, GError **error)
{
	void *library = dlopen(soname, RTLD_LAZY);
	if (!library)
		return error_set(error, 0, "cannot load %s; install that library", dlerror());
	for (; functions->symbol; functions++) {
		void *function = dlsym(library, functions->symbol);
		if (!function)
			return error_set(error, 0, "cannot use %s: it is too old to have %s",
					 soname, functions->symbol);
		*(void **)functions->pointer = function;
	}
	return true;
}
