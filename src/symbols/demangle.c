#include "symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "symbols/demangle_schemes.h"
#include "text/function_name.h"

/* The C++ demangler uses up to 200 bytes of stack for each byte of its input. */
#define MAX_MANGLED_SIZE 32768
/* Substitutions let a short symbol stand for a name of exponential length. */
#define MAX_NAME_SIZE 65536

struct output {
	GString *text;
	jmp_buf overflow;
};

static void append(const char *piece, size_t size, void *context)
{
	struct output *output = context;
	if (output->text->len + size > MAX_NAME_SIZE)
		longjmp(output->overflow, 1);
	g_string_append_len(output->text, piece, (gssize)size);
}

static bool demangle_into(const char *symbol, struct output *output)
{
	if (setjmp(output->overflow))
		return false;
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (rust_demangle_callback(symbol, 0, append, output))
		return true;
	g_string_truncate(output->text, 0);
	return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
					  append, output);
}

static char *without_suffixes(const char *symbol)
{
	char *name = g_strdup(symbol);
	for (char *at = name; *at && (at = strpbrk(at + 1, ".@"));) {
		/* Go's names have an @ in the middle of a module path; a version has no slash. */
		if (*at == '@' ? !strpbrk(at, "/(") : name_is_clone_suffix(at))
			*at = '\0';
	}
	return name;
}

static bool is_of_cpp_or_rust(const char *symbol)
{
	return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

/* NULL unless it is of one of the other languages. */
static char *demangle_other(const char *plain, bool is_ada)
{
	if (is_ada || demangle_is_surely_ada(plain))
		return demangle_ada(plain);
	return demangle_d(plain) ?: demangle_ocaml(plain) ?: demangle_fortran(plain);
}

bool demangle_applies(const char *symbol)
{
	if (is_of_cpp_or_rust(symbol))
		return true;
	g_autofree char *plain = without_suffixes(symbol);
	g_autofree char *name = demangle_other(plain, false);
	return name;
}

char *demangle_linkage_name(const char *symbol)
{
	return demangle_applies(symbol) ? without_suffixes(symbol) : NULL;
}

char *demangle_linkage_name_of(const char *symbol, const char *name)
{
	g_autofree char *plain = without_suffixes(symbol);
	g_autofree char *in_ada = g_str_equal(plain, name) ? NULL : demangle_ada(plain);
	return !g_strcmp0(in_ada, name) || demangle_applies(plain) ? g_steal_pointer(&plain) : NULL;
}

char *demangle_knowing(const char *symbol, bool is_ada)
{
	g_autofree char *plain = without_suffixes(symbol);
	if (strlen(plain) > MAX_MANGLED_SIZE)
		return g_steal_pointer(&plain);
	if (!is_of_cpp_or_rust(plain))
		return demangle_other(plain, is_ada) ?: g_steal_pointer(&plain);

	struct output output = { .text = g_string_new(NULL) };
	if (!demangle_into(plain, &output))
		g_string_assign(output.text, plain);
	return g_string_free(output.text, false);
}

char *demangle(const char *symbol)
{
	return demangle_knowing(symbol, false);
}
