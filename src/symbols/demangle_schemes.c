#include "symbols/demangle_schemes.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdint.h>
#include <string.h>

#define MAX_D_SYMBOL_SIZE 4096
#define MAX_D_EXPANSION (4 << 20)
#define LOWER_WORD G_CSET_a_2_z G_CSET_DIGITS "_"

/* How far back the reference at `text` points: it is Q and a number in base 26. 0 if it is none. */
static size_t d_reference(const char *text)
{
	size_t distance = 0;
	if (*text++ != 'Q')
		return 0;
	for (; g_ascii_isupper(*text) && distance <= MAX_D_SYMBOL_SIZE; text++)
		distance = distance * 26 + (*text - 'A');
	return g_ascii_islower(*text) ? distance * 26 + (*text - 'a') : 0;
}

/*
 * References to types let a short symbol stand for a name of exponential length, and libiberty
 * cannot be stopped. A type is at most all that lies between it and the reference.
 */
static bool d_stays_small(const char *symbol)
{
	uint32_t expanded[MAX_D_SYMBOL_SIZE + 1] = { 0 }; /* of the text before each position */
	for (size_t at = 0; symbol[at]; at++) {
		if (at == MAX_D_SYMBOL_SIZE || expanded[at] > MAX_D_EXPANSION)
			return false;
		size_t distance = d_reference(symbol + at);
		uint32_t added = 1;
		if (distance && distance <= at && g_ascii_isdigit(symbol[at - distance]))
			added = MIN(g_ascii_strtoull(symbol + at - distance, NULL, 10),
				    MAX_D_SYMBOL_SIZE);
		else if (distance && distance <= at)
			added = expanded[at] - expanded[at - distance];
		expanded[at + 1] = expanded[at] + added;
	}
	return true;
}

char *demangle_d(const char *symbol)
{
	bool applies = g_str_has_prefix(symbol, "_D") &&
		       (g_ascii_isdigit(symbol[2]) || g_str_equal(symbol, "_Dmain"));
	return applies && d_stays_small(symbol) ? dlang_demangle(symbol, DMGL_DLANG) : NULL;
}

static int ocaml_escape(const char *text)
{
	int high = *text == '$' ? g_ascii_xdigit_value(text[1]) : -1;
	int low = high < 0 ? -1 : g_ascii_xdigit_value(text[2]);
	return low >= 0 && g_ascii_ispunct(high << 4 | low) ? high << 4 | low : 0;
}

/* The compiler's stamp changes from build to build, but is all that tells closures apart. */
static bool drop_ocaml_stamp(GString *name)
{
	if (g_str_has_suffix(name->str, "_code"))
		g_string_truncate(name, name->len - strlen("_code"));
	const char *stamp = strrchr(name->str, '_');
	if (!stamp || !stamp[1] || stamp[1 + strspn(stamp + 1, G_CSET_DIGITS)])
		return g_str_has_suffix(name->str, ".entry");
	const char *last = strrchr(name->str, '.');
	if (!last || last + 1 >= stamp)
		return false;
	if (!g_str_has_prefix(last, ".fun_") || stamp != last + strlen(".fun"))
		g_string_truncate(name, stamp - name->str);
	return true;
}

/* It is "caml", modules and a function with "__", "." or "$" between them, and "_STAMP". */
char *demangle_ocaml(const char *symbol)
{
	if (!g_str_has_prefix(symbol, "caml") || !g_ascii_isupper(symbol[strlen("caml")]))
		return NULL;
	g_autoptr(GString) name = g_string_new(NULL);
	bool is_in_module = true;
	for (const char *at = symbol + strlen("caml"); *at; at++) {
		int escaped = ocaml_escape(at);
		bool is_double = g_str_has_prefix(at, "__");
		if (escaped) {
			g_string_append_c(name, (char)escaped);
			at += 2;
		} else if (is_in_module && (is_double || *at == '.' || *at == '$')) {
			g_string_append_c(name, '.');
			at += is_double;
			is_in_module = g_ascii_isupper(at[1]);
		} else {
			g_string_append_c(name, *at);
		}
	}
	return drop_ocaml_stamp(name) ? g_string_free(g_steal_pointer(&name), false) : NULL;
}

/* Fortran's names are stored in lower case, which sets the compilers' markers apart. */
static char *join_fortran(const char *symbol, const char *prefix, const char *marker)
{
	if (!g_str_has_prefix(symbol, prefix))
		return NULL;
	const char *module = symbol + strlen(prefix);
	const char *middle = strstr(module, marker);
	if (!middle || !g_ascii_islower(*module) ||
	    module + strspn(module, LOWER_WORD ".") < middle)
		return NULL;
	const char *procedure = middle + strlen(marker);
	/* Those that the compiler adds for a type, such as __copy_m_Cell, have capitals. */
	if (!*procedure || (*procedure != '_' && procedure[strspn(procedure, LOWER_WORD)]))
		return NULL;
	return g_strdup_printf("%.*s::%s", (int)(middle - module), module, procedure);
}

/* Those of gfortran and of flang. Outside a module there is only a last "_", as C may have too. */
char *demangle_fortran(const char *symbol)
{
	return join_fortran(symbol, "__", "_MOD_") ?: join_fortran(symbol, "_QM", "P");
}

char *demangle_ada(const char *symbol)
{
	/*
	 * libiberty's buffer has room for one attribute, such as 'Output, and a symbol can ask for
	 * several.
	 */
	size_t attributes = 0;
	for (const char *at = symbol; *at; at++)
		attributes += (at[0] == 'S' && at[1] && strchr("RWIO", at[1])) ||
			      (at[0] == 'D' && at[1] && strchr("FA", at[1])) ||
			      g_str_has_prefix(at, "___");
	g_autofree char *name = attributes <= 1 ? ada_demangle(symbol, DMGL_GNAT) : NULL;
	/* It puts what it cannot read in angle brackets. */
	return name && *name != '<' ? g_steal_pointer(&name) : NULL;
}

bool demangle_is_surely_ada(const char *symbol)
{
	return g_str_has_prefix(symbol, "_ada_") || g_str_has_prefix(symbol, "ada_main__") ||
	       g_str_has_prefix(symbol, "ada__") || g_str_has_prefix(symbol, "gnat__");
}
