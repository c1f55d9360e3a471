/* Takes apart the names of functions, as demanglers and other tools write them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Of the part of a function that the compiler moved out of the way. */
#define NAME_COLD_SUFFIX ".cold"

struct name_style {
	size_t argument_depth; /* how many levels of template arguments stay */
	bool has_parameters;
	bool marks_omissions; /* as "<…>" and "(…)" */
};

/* The name without its return type, and without what `style` leaves out. */
struct name_syntax;
char *name_write(const struct name_syntax *syntax, struct name_style style);

/*
 * A copy that says the same in fewer words: it has no return type or anonymous namespace, a lambda
 * is "parent()::{lambda#1}", and the standard library's strings are "std::string".
 */
char *name_tidy(const char *name);

/* A copy without the parameter list, its qualifiers and a compiler's " [clone .cold]". */
char *name_without_parameters(const char *name);

/* A copy without what is in square brackets: the tags of the C++ ABI, and the arguments of Go. */
char *name_without_tags(const char *name);

/* A copy without any parameters, template arguments or return type. */
char *name_shortest(const char *name);

/* Both tidy and shortest: what a person would call the function. */
char *name_brief(const char *name);

/* The name that all instances of a template or generic share; NULL if `name` is of none. */
char *name_of_template(const char *name);

/* Whether `text` is what a compiler appends to its variants of a function: ".constprop.0". */
bool name_is_clone_suffix(const char *text);

/* The length without such a suffix or Rust's hash, which change from build to build. */
size_t name_stable_length(const char *name);
