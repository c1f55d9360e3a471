/* What there is to show, and whether it has changed. The page asks once a second. */
#include "fleet/address.h"
#include "viewer/answers.h"

static void describe_profile(json_t *answer, const struct scene *scene, struct profile *profile)
{
	json_t *metrics = json_array();
	table_for_each(id, &profile->tables[PROFILE_METRICS])
		json_array_append_new(metrics, json_text(profile_metric(profile, id)->name));
	json_object_set_new(answer, "metrics", metrics);
	AUTO(query) query = query_new(profile, scene->setup.metric, NULL, NULL);
	json_set_text(answer, "metric", profile_metric(profile, query ? query->metric : 0)->name);
	json_set_text(answer, "command", report_command(profile));
}

bool answer_overview(struct question *question, FILE *out, GError **error)
{
	struct scene *scene = question->scene;
	const struct scene_setup *setup = &scene->setup;
	scene_refresh(scene);
	json_t *files = json_array();
	for (char *const *path = setup->paths; *path; path++) {
		/* A URL may hold a password, and an exported page travels. */
		g_autofree char *name =
			g_path_get_basename(address_is_url(*path) ? "fleet" : *path);
		json_array_append_new(files, json_text(name));
	}
	g_autoptr(json_t) answer =
		json_pack("{sosisbsbsbsbsoso}", "files", files, "revision", scene->revision,
			  "is_live", scene_is_live(scene), "can_compare", scene_can_compare(scene),
			  "starts_with_difference", setup->starts_with_difference, "has_control",
			  setup->has_control, "filters", json_text(setup->filter_text ?: ""),
			  "trouble", json_text(scene->trouble ? scene->trouble->message : ""));
	json_object_set_new(answer, "is_store", json_boolean(address_is_url(setup->paths[0])));
	/* The page learns here which side it starts with, and may then ask for the other. */
	enum scene_side other = setup->starts_with_difference ? SIDE_ALL : SIDE_NEW;
	enum scene_side side = question_get(question, "other") ? other : scene_first_side(scene);
	struct profile *profile = scene_profile(scene, side, NULL)
					  ?: scene_profile(scene, scene_first_side(scene), NULL);
	if (profile)
		describe_profile(answer, scene, profile);
	answers_print(answer, out);
	return true;
}
