#include "render/origins.h"

#include <inttypes.h>
#include <string.h>

#include "query/summary.h"
#include "text/short_names.h"
#include "text/text.h"
#include "text/units.h"

#define CALLED_BY " ← "
#define ORIGIN_INDENT 22
#define MIN_ORIGIN_SHARE 0.01
#define MAX_NAME_WIDTH 60
#define MIN_NAME_WIDTH 16
#define USUAL_PLACE_WIDTH 20

static char *place_text(const struct origin_frame *frame)
{
	const char *slash = strrchr(frame->file, '/');
	g_autofree char *text =
		g_strdup_printf(" %s:%" PRIu32, slash ? slash + 1 : frame->file, frame->line);
	return text_printable(frame->line ? text : "");
}

struct printer {
	const struct terminal *terminal;
	const struct origin *origins;
	size_t count;
	struct short_names *names;
	size_t name_width;
};

static bool start_alike(const struct origin *a, const struct origin *b, size_t depth)
{
	for (size_t i = 0; i < depth; i++) {
		if (i >= b->depth || a->frames[i].line != b->frames[i].line ||
		    !g_str_equal(a->frames[i].name, b->frames[i].name))
			return false;
	}
	return true;
}

/* Whether the first `depth` frames tell it from the other origins. */
static bool is_told_apart(const struct printer *printer, const struct origin *origin, size_t depth)
{
	for (size_t i = 0; i < printer->count; i++) {
		if (&printer->origins[i] != origin &&
		    start_alike(origin, &printer->origins[i], depth))
			return false;
	}
	return depth > 0;
}

/* Frames, and then the library's function, show if they fit. Those that must show go on below. */
static void print_chain(const struct printer *printer, const struct origin *origin)
{
	const struct terminal *terminal = printer->terminal;
	size_t used = ORIGIN_INDENT;
	for (size_t i = 0; i <= origin->depth; i++) {
		bool is_via = i == origin->depth;
		if (is_via && !*origin->via)
			return;
		const char *before = is_via ? "  (via " : i ? CALLED_BY : "";
		const char *name = short_names_get(printer->names,
						   is_via ? origin->via : origin->frames[i].name,
						   printer->name_width);
		g_autofree char *place = is_via ? g_strdup(")") : place_text(&origin->frames[i]);
		size_t width = terminal_width_of(before) + terminal_width_of(name);
		if (i && width + terminal_width_of(place) > terminal_room(terminal, used)) {
			if (is_told_apart(printer, origin, i))
				return;
			fprintf(terminal->out, "\n%*s", ORIGIN_INDENT, "");
			used = ORIGIN_INDENT;
		}
		g_autofree char *after =
			terminal_cut_middle(place, terminal_room(terminal, used + width));
		terminal_write(terminal, INK_DIM, before);
		terminal_write(terminal, is_via ? INK_DIM : INK_PLAIN, name);
		terminal_write(terminal, INK_DIM, after);
		used += width + terminal_width_of(after);
	}
}

static void printer_init(struct printer *printer)
{
	size_t room = terminal_room(printer->terminal, ORIGIN_INDENT + USUAL_PLACE_WIDTH);
	bool shortens = printer->terminal->width;
	printer->names = short_names_new(shortens ? NAMES_BRIEF : NAMES_AS_FIT);
	printer->name_width = shortens ? CLAMP(room, MIN_NAME_WIDTH, MAX_NAME_WIDTH) : SIZE_MAX;
	for (size_t i = 0; i < printer->count; i++) {
		const struct origin *origin = &printer->origins[i];
		for (size_t depth = 0; depth < origin->depth; depth++)
			short_names_add(printer->names, origin->frames[depth].name,
					printer->name_width);
		short_names_add(printer->names, origin->via, printer->name_width);
	}
}

static void printer_deinit(struct printer *printer)
{
	short_names_free(printer->names);
}

void origin_print(const GArray *origins, size_t index, const char *cost, const char *share,
		  const struct terminal *terminal)
{
	SCOPED(printer)
	printer = { .terminal = terminal,
		    .origins = (const struct origin *)origins->data,
		    .count = origins->len };
	printer_init(&printer);
	fprintf(terminal->out, "%12s  %6s  ", cost, share);
	print_chain(&printer, &printer.origins[index]);
	fputc('\n', terminal->out);
}

void origins_print(const GArray *origins, int64_t total, const char *unit,
		   const struct terminal *terminal)
{
	for (size_t i = 0; i < origins->len; i++) {
		const struct origin *origin = &g_array_index(origins, struct origin, i);
		if (i && !share_reaches(origin->cost, total, MIN_ORIGIN_SHARE))
			break;
		origin_print(origins, i, units_value(origin->cost, unit).text,
			     units_share(share_of(origin->cost, total)).text, terminal);
	}
}

static json_t *frame_object(const struct origin_frame *frame)
{
	json_t *object = json_object();
	json_set_text(object, "name", frame->name);
	json_set_text(object, "image", frame->image);
	if (*frame->file)
		json_set_text(object, "file", frame->file);
	if (frame->line)
		json_set_integer(object, "line", (int64_t)frame->line);
	return object;
}

json_t *origins_json(const GArray *origins)
{
	json_t *list = json_array();
	for (size_t i = 0; i < origins->len; i++) {
		const struct origin *origin = &g_array_index(origins, struct origin, i);
		json_t *object = json_object();
		json_set_integer(object, "cost", origin->cost);
		json_t *frames = json_array();
		for (size_t depth = 0; depth < origin->depth; depth++)
			json_array_append_new(frames, frame_object(&origin->frames[depth]));
		json_object_set_new(object, "frames", frames);
		if (*origin->via)
			json_set_text(object, "via", origin->via);
		json_array_append_new(list, object);
	}
	return list;
}
