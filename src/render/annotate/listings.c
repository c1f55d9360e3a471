#include "render/annotate/listings.h"

#include "query/interpreters.h"
#include "render/caveats.h"

static void adjust_to_profile(struct annotation_request *request, const struct query *query,
			      GPtrArray *caveats)
{
	if (query->lacks_call_sites)
		g_ptr_array_add(
			caveats,
			g_strdup(
				query->estimated
					? "Totals are left out: estimated stacks have no call sites."
					: "Totals are left out: counted stacks have no call sites."));
	if (query->has_estimated_lines || query->has_estimated_inlining)
		g_ptr_array_add(
			caveats,
			g_strdup(
				"Costs are estimated: lines share a function's cost as they do in all its calls."));
	if (request->kind != SUBJECT_CODE || assembly_has_addresses(query->profile))
		return;
	request->kind = SUBJECT_FUNCTION;
	g_ptr_array_add(
		caveats,
		g_strdup(
			"No assembly: the profile has no addresses. Callgrind needs --dump-instr=yes."));
}

static bool *find_called_by_scripts(const struct profile *profile)
{
	bool *images = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	if (!interpreters_have_scripts(profile))
		return images;
	g_autofree bool *is_scripted = interpreters_find_scripted(profile);
	table_for_each(id, &profile->tables[PROFILE_STACKS])
		images[profile_location(profile, profile_stack(profile, id)->location)->image] |=
			is_scripted[id];
	return images;
}

static bool has_source(void *sources, const char *path)
{
	return sources_get(sources, path)->path;
}

bool listings_init(struct listings *listings, struct query *query,
		   struct annotation_request request, const struct listing_origins *origins,
		   GError **error)
{
	struct summary *summary = &listings->summary;
	annotation_prepare(query);
	summary_compute(query, summary);
	listings->caveats = caveats_new(query, summary);
	adjust_to_profile(&request, query, listings->caveats);
	request.limits.whole = summary->magnitude;
	request.has_source = has_source;
	request.context = listings->lister.sources =
		sources_new(origins->search, origins->warnings);
	listings->annotation = annotation_new(query, &request, error);
	if (!listings->annotation)
		return false;
	if (places_have_upper_bounds(listings->annotation->places))
		caveats_add_upper_bounds(listings->caveats);
	if (request.kind == SUBJECT_CODE)
		listings->assembly = assembly_new(listings->annotation, origins->binaries);

	struct lister *lister = &listings->lister;
	lister->explained = g_hash_table_new(NULL, NULL);
	lister->is_called_by_script = find_called_by_scripts(query->profile);
	lister->annotation = listings->annotation;
	lister->assembly = listings->assembly;
	lister->binaries = origins->binaries;
	lister->whole = summary_has_shares(query, summary) ? summary->total : 0;
	return true;
}

void listings_deinit(struct listings *listings)
{
	g_clear_pointer(&listings->lister.explained, g_hash_table_unref);
	g_clear_pointer(&listings->lister.is_called_by_script, g_free);
	g_clear_pointer(&listings->lister.sources, sources_free);
	g_clear_pointer(&listings->assembly, assembly_free);
	g_clear_pointer(&listings->annotation, annotation_free);
	g_clear_pointer(&listings->caveats, g_ptr_array_unref);
}
