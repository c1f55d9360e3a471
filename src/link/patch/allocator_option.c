/* The syntax of --allocator: [ROLE=]FUNCTION[:POSITION...], joined by commas. */
#include <string.h>

#include "link/patch/allocators.h"

#define MAX_POSITION 6

/* This is also the order of functions without a role. */
static const struct role {
	const char *name;
	const char *arguments; /* b for the block, c for the count and s for the size */
} roles[] = { { "malloc", "s" }, { "free", "b" }, { "realloc", "bs" }, { "calloc", "cs" } };

static void clear_function(void *pointer)
{
	struct named_function *function = pointer;
	g_free(function->name);
	g_free(function->image);
}

GArray *allocators_new_list(void)
{
	GArray *named = g_array_new(false, true, sizeof(struct named_function));
	g_array_set_clear_func(named, clear_function);
	return named;
}

static const struct role *role_named(const char *name, size_t length)
{
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
		if (strlen(roles[i].name) == length && !strncmp(name, roles[i].name, length))
			return &roles[i];
	}
	return NULL;
}

/* Cuts them off the end of `text`, where a C++ name may have colons of its own. */
static bool take_positions(char *text, const struct role *role, struct allocator_shape *shape)
{
	size_t wanted = strlen(role->arguments);
	guint64 positions[2] = { 1, 2 };
	size_t count = 0;
	for (char *colon; (colon = strrchr(text, ':')) && g_ascii_isdigit(colon[1]);
	     *colon = '\0') {
		if (count == wanted ||
		    !g_ascii_string_to_unsigned(colon + 1, 10, 1, MAX_POSITION,
						&positions[wanted - ++count], NULL))
			return false;
	}
	for (size_t i = 0; i < wanted; i++) {
		char meaning = role->arguments[i];
		*(meaning == 'b'   ? &shape->block
		  : meaning == 'c' ? &shape->count
				   : &shape->size) = positions[i];
	}
	return (!count || count == wanted) && (wanted == 1 || positions[0] != positions[1]);
}

static bool take_address(struct named_function *function)
{
	const char *plus = g_strrstr(function->name, "+0x");
	const char *number = plus ? plus + 1 : function->name;
	if (!g_str_has_prefix(number, "0x"))
		return true;
	function->image = plus ? g_strndup(function->name, plus - function->name) : NULL;
	return g_ascii_string_to_unsigned(number + strlen("0x"), 16, 1, INT64_MAX,
					  &function->address, NULL);
}

static const char *parse_function(const char *text, size_t index, GArray *named)
{
	const char *equals = strchr(text, '=');
	const struct role *role = equals			? role_named(text, equals - text)
				  : index < G_N_ELEMENTS(roles) ? &roles[index]
								: NULL;
	if (!role)
		return "the roles are malloc, free, realloc and calloc";
	g_array_set_size(named, named->len + 1);
	struct named_function *function =
		&g_array_index(named, struct named_function, named->len - 1);
	function->name = g_strstrip(g_strdup(equals ? equals + 1 : text));
	/* Nothing is known of what it does to a block or to the registers. */
	function->shape.flags = SHAPE_IS_PRIVATE | SHAPE_FILLS_BLOCK;
	if (!take_positions(function->name, role, &function->shape))
		return "positions count from 1 to 6; malloc and free take one, realloc and calloc two";
	if (!*function->name)
		return "a function's name is missing";
	if (g_str_has_prefix(function->name, "+0x"))
		return "a library's name is missing before the address";
	return take_address(function) ? NULL : "an address is hexadecimal, such as 0x401136";
}

bool allocators_parse(const char *text, GArray *named, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, ",", -1);
	const char *problem = *parts ? NULL : "it is empty";
	for (size_t i = 0; parts[i] && !problem; i++)
		problem = parse_function(parts[i], i, named);
	return !problem ||
	       error_set(error, 0,
			 "cannot use --allocator %s: %s; write it as malloc=pool_get,free=pool_put",
			 text, problem);
}
