#include "formats/callgrind/names.h"

#include <inttypes.h>

/* Removes the "'2" by which Callgrind tells a recursive function's inner activations apart. */
static bool take_recursion_suffix(struct span *name)
{
	const char *quote = memrchr(name->start, '\'', span_length(*name));
	uint64_t level;
	if (!quote || quote == name->start ||
	    !span_is_number((struct span){ quote + 1, name->end }, 10, &level) || level < 2)
		return false;
	name->end = quote;
	return true;
}

static bool define_name(struct import *import, enum name_kind kind, struct span text,
			struct import_entry *name)
{
	bool unknown = span_empty(text) || span_equals(text, "???");
	if (kind == NAME_FUNCTION && unknown)
		text = span_of(PROFILE_UNKNOWN_NAME);
	name->id = kind == NAME_FUNCTION && take_recursion_suffix(&text);
	name->name =
		import_text(import, kind == NAME_FUNCTION ? import_without_version(text) : text);
	if (!name->name || unknown)
		return name->name;
	if (kind == NAME_FUNCTION)
		name->name = import_demangled(import, name->name);
	else if (kind == NAME_OBJECT)
		name->id = import_image(import, name->name,
					span_starts(text, "[kernel") ? IMAGE_KERNEL : IMAGE_USER);
	else if (kind == NAME_SOURCE)
		name->id = profile_add_source(import->profile, (struct source){ name->name });
	return true;
}

bool callgrind_read_name(struct import *import, struct table *defined, enum name_kind kind,
			 struct span text, struct import_entry *name)
{
	span_skip_space(&text);
	if (span_length(text) < 2 || text.start[0] != '(' || !g_ascii_isdigit(text.start[1]))
		return define_name(import, kind, text, name);

	struct span rest = { text.start + 1, text.end };
	if (!span_number(&rest, 10, &name->key) || !span_take(&rest, ")"))
		return import_expected(import, "an id below 2^64 in parentheses", text);
	span_skip_space(&rest);
	if (!span_empty(rest)) {
		if (!define_name(import, kind, rest, name))
			return false;
		*import_map_at(defined, name->key, NULL) = *name;
		return true;
	}
	uint64_t id = name->key;
	*name = *import_map_find(defined, id);
	return name->name ||
	       import_fail(import, "the name (%" PRIu64 ") is used before it is defined", id);
}
