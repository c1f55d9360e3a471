#include "render/origins.h"

#include <inttypes.h>
#include <string.h>

#include "query/summary.h"
#include "text/function_name.h"
#include "text/text.h"
#include "text/units.h"

#define CALLED_BY " ← "
#define ORIGIN_INDENT 22
#define MIN_ORIGIN_SHARE 0.01
#define MAX_NAME_WIDTH 60
#define MIN_NAME_WIDTH 16

static char *short_name(const char *name, size_t width)
{
	g_autofree char *shortest = name_shortest(name);
	g_autofree char *printable = text_printable(*shortest ? shortest : name);
	return terminal_shorten(printable, CLAMP(width, MIN_NAME_WIDTH, MAX_NAME_WIDTH));
}

static char *place_text(const struct origin_frame *frame)
{
	const char *slash = strrchr(frame->file, '/');
	g_autofree char *text =
		g_strdup_printf(" %s:%" PRIu32, slash ? slash + 1 : frame->file, frame->line);
	return text_printable(frame->line ? text : "");
}

/* The first frame always shows. The others, and then the library's function, show if they fit. */
static void print_chain(const struct origin *origin, const struct terminal *terminal)
{
	size_t room =
		terminal->width ? terminal->width - MIN(terminal->width, ORIGIN_INDENT) : SIZE_MAX;
	for (size_t i = 0; i < origin->depth; i++) {
		g_autofree char *place = place_text(&origin->frames[i]);
		size_t others = terminal_width_of(place) + (i ? terminal_width_of(CALLED_BY) : 0);
		g_autofree char *name =
			short_name(origin->frames[i].name, room - MIN(room, others));
		size_t width = terminal_width_of(name) + others;
		if (i && width > room)
			return;
		terminal_write(terminal, INK_DIM, i ? CALLED_BY : "");
		terminal_write(terminal, INK_PLAIN, name);
		terminal_write(terminal, INK_DIM, place);
		room -= MIN(room, width);
	}
	g_autofree char *via = short_name(origin->via, MAX_NAME_WIDTH);
	g_autofree char *remark = g_strdup_printf("  (via %s)", via);
	if (*via && terminal_width_of(remark) <= room)
		terminal_write(terminal, INK_DIM, remark);
}

void origin_print(const struct origin *origin, const char *cost, const char *share,
		  const struct terminal *terminal)
{
	fprintf(terminal->out, "%12s  %6s  ", cost, share);
	print_chain(origin, terminal);
	fputc('\n', terminal->out);
}

void origins_print(const GArray *origins, int64_t total, const char *unit,
		   const struct terminal *terminal)
{
	for (size_t i = 0; i < origins->len; i++) {
		const struct origin *origin = &g_array_index(origins, struct origin, i);
		if (i && !share_reaches(origin->cost, total, MIN_ORIGIN_SHARE))
			break;
		origin_print(origin, units_value(origin->cost, unit).text,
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
