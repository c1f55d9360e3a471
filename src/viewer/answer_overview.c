/* What there is to show, and whether it has changed. The page asks once a second. */
#include "fleet/address.h"
#include "fleet/labels.h"
#include "viewer/answers.h"

static void describe_profile(json_t *answer, const struct viewer_session *session,
			     struct profile *profile)
{
	json_t *metrics = json_array();
	table_for_each(id, &profile->tables[PROFILE_METRICS])
		json_array_append_new(metrics, json_text(profile_metric(profile, id)->name));
	json_object_set_new(answer, "metrics", metrics);
	json_set_text(answer, "metric", viewer_session_first_metric(session, profile));
	json_set_text(answer, "command", report_command(profile));
}

/* An exported page names no host. */
static json_t *list_groupings(const struct viewer_session *session)
{
	bool is_exported = !session->setup.selection;
	json_t *names = json_array();
	for (enum grouping by = 0; grouping_names[by]; by++) {
		bool store_lacks = by == BY_ADDRESS || by == BY_CPU || by == BY_COMMAND;
		if (is_exported ? answers_can_carry(by)
				: !(store_lacks && viewer_session_is_store(session)))
			json_array_append_new(names, json_string(grouping_names[by]));
	}
	if (!is_exported)
		json_array_append_new(names, json_string(LABEL_HOST));
	return names;
}

bool answer_overview(struct question *question, FILE *out, GError **error)
{
	struct viewer_session *session = question->session;
	const struct viewer_setup *setup = &session->setup;
	if (!question_get(question, "hold"))
		viewer_session_refresh(session);
	json_t *files = json_array();
	for (char *const *path = setup->paths; *path; path++) {
		/* A URL may hold a password, and an exported page travels. */
		g_autofree char *name =
			g_path_get_basename(address_is_url(*path) ? "fleet" : *path);
		json_array_append_new(files, json_text(name));
	}
	g_autoptr(json_t) answer = json_pack(
		"{sosisbsbsbsbsoso}", "files", files, "revision", session->revision, "is_live",
		viewer_session_is_live(session), "can_compare", viewer_session_can_compare(session),
		"starts_with_difference", setup->starts_with_difference, "has_control",
		setup->has_control, "filters", json_text(setup->filter_text ?: ""), "trouble",
		json_text(session->trouble ? session->trouble->message : ""));
	json_object_set_new(answer, "is_store", json_boolean(viewer_session_is_store(session)));
	json_object_set_new(answer, "starts_with_own", json_boolean(setup->filter->shows_own));
	json_object_set_new(answer, "groupings", list_groupings(session));
	/* The page learns here which side it starts with, and may then ask for the other. */
	enum viewer_side other = setup->starts_with_difference ? SIDE_ALL : SIDE_NEW;
	enum viewer_side side =
		question_get(question, "other") ? other : viewer_session_first_side(session);
	struct profile *profile =
		viewer_session_profile(session, side, NULL)
			?: viewer_session_profile(session, viewer_session_first_side(session),
						  NULL);
	if (profile)
		describe_profile(answer, session, profile);
	answers_print(answer, out);
	return true;
}
