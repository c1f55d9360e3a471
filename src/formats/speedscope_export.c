/* Writes speedscope's JSON, with one sampled profile for each thread. */
#include <inttypes.h>

#include "formats/exporters.h"
#include "formats/gap_comments.h"
#include "formats/timeline.h"
#include "query/groups.h"

static void write_stack(FILE *out, struct groups *groups, uint32_t stack, GArray *frames)
{
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	g_array_set_size(frames, 0);
	for (const struct stack *node; stack; stack = node->parent) {
		node = profile_stack(groups->profile, stack);
		size_t count = groups_of_location(groups, node->location, chain);
		g_array_append_vals(frames, chain, count);
	}
	for (size_t i = frames->len; i--;)
		fprintf(out, "%c%u", i + 1 == frames->len ? '[' : ',',
			g_array_index(frames, uint32_t, i) - 1);
	fputc(']', out);
}

static const char *speedscope_unit(const struct query *query)
{
	const char *unit = profile_metric(query->profile, query->metric)->unit;
	if (g_str_equal(unit, "ns"))
		return "nanoseconds";
	return g_str_equal(unit, "bytes") ? "bytes" : "none";
}

static void write_track(FILE *out, const struct query *query, struct groups *groups,
			const struct timeline_track *track)
{
	const struct profile *profile = query->profile;
	uint32_t tid = profile_thread(profile, track->thread)->tid;
	g_autofree char *id = tid ? g_strdup_printf(" %u", tid) : g_strdup("");
	g_autofree char *name = g_strconcat(timeline_thread_name(profile, track->thread), id, ": ",
					    profile_metric(profile, query->metric)->name, NULL);
	timeline_write_json(out, "\n{\"type\":\"sampled\",\"name\":", timeline_json_text(name));
	fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRId64 ",\"samples\":[",
		speedscope_unit(query), track->total);

	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	for (size_t i = 0; i < track->count && !ferror(out); i++) {
		fputs(i ? "," : "", out);
		write_stack(out, groups, track->samples[i].stack, frames);
	}
	fputs("],\"weights\":[", out);
	for (size_t i = 0; i < track->count; i++)
		fprintf(out, "%s%" PRId64, i ? "," : "", track->samples[i].value);
	fputs("]}", out);
}

static void write_frames(FILE *out, const struct groups *groups)
{
	table_for_each(id, &groups->table) {
		const struct group *group = groups_get(groups, id);
		json_t *frame = json_pack("{so}", "name", timeline_json_text(group->name));
		const char *file = *group->file ? group->file : group->image;
		if (*file)
			json_object_set_new(frame, "file", timeline_json_text(file));
		timeline_write_json(out, id > 1 ? ",\n" : "\n", frame);
	}
}

/* The name is all that speedscope shows about a file. */
static char *title_with_gaps(const struct query *query)
{
	g_autofree char *title = export_title(query);
	g_autoptr(GPtrArray) gaps = gap_comments_sentences(query->profile);
	GString *text = g_string_new(title);
	for (size_t i = 0; i < gaps->len; i++)
		g_string_append_printf(text, " · %s", (char *)gaps->pdata[i]);
	return g_string_free(text, false);
}

bool speedscope_export(struct query *query, FILE *out, GError **error)
{
	AUTO(timeline) timeline = timeline_new(query, "speedscope", error);
	if (!timeline)
		return false;
	AUTO(groups) groups = groups_new(query->profile, BY_FUNCTION);
	g_autofree char *title = title_with_gaps(query);
	fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
	      "\"exporter\":\"tally@" TALLY_VERSION "\",\"activeProfileIndex\":0",
	      out);
	timeline_write_json(out, ",\"name\":", json_string(title));
	fputs(",\"profiles\":[", out);
	for (size_t i = 0; i < timeline->tracks->len; i++) {
		fputs(i ? "," : "", out);
		write_track(out, query, groups,
			    &g_array_index(timeline->tracks, struct timeline_track, i));
	}
	fputs("],\n\"shared\":{\"frames\":[", out);
	write_frames(out, groups);
	fputs("]}}\n", out);
	return true;
}
