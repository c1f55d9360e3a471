#include "viewer/session.h"

#include <errno.h>
#include <sys/stat.h>

#include "fleet/address.h"
#include "fleet/labels.h"
#include "formats/folder.h"
#include "query/diff/align.h"
#include "query/groups.h"
#include "text/wall_clock.h"

#define LIVE_FOR (4 * G_TIME_SPAN_SECOND)
/* After each load there is a pause this many times as long, to spare the profiled machine. */
#define PAUSE_FACTOR 4
/* A tab in the background may ask only once a minute. */
#define HOLD_FOR (5 * G_TIME_SPAN_MINUTE)
#define MAX_HELD 4

static uint64_t sign_file(uint64_t signature, const char *path)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return signature;
	const uint64_t parts[] = { status.st_ino, status.st_size, status.st_mtim.tv_sec,
				   status.st_mtim.tv_nsec };
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		signature = (signature ^ parts[i]) * 0x100000001b3;
	return signature;
}

static uint64_t sign_files(char *const *paths)
{
	uint64_t signature = 1;
	for (; *paths; paths++) {
		g_autoptr(GPtrArray) members = folder_list(*paths, NULL);
		for (size_t i = 0; members && i < members->len; i++)
			signature = sign_file(signature, members->pdata[i]);
		signature = sign_file(signature, *paths);
	}
	return signature;
}

/* A pipe can be read only once. */
static bool can_reload(const struct viewer_setup *setup)
{
	for (char *const *path = setup->paths; *path; path++) {
		struct stat status;
		if (g_str_equal(*path, "-") ||
		    (!stat(*path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
			return false;
	}
	return setup->selection;
}

static void drop_profiles(struct viewer_session *session)
{
	for (enum viewer_side side = 0; side < SIDE_COUNT; side++) {
		g_clear_pointer(&session->binaries[side], binaries_free);
		g_clear_pointer(&session->profiles[side], profile_free);
	}
}

static struct profile *load(const struct viewer_setup *setup, enum viewer_side side, GError **error)
{
	char *const first[] = { setup->paths[0], NULL };
	char *const *paths = side == SIDE_OLD ? first : setup->paths + (side == SIDE_NEW);
	return selection_load_afresh(setup->selection, paths, setup->labels[side], error);
}

/* The old and the new side come as a pair. `profiles` is by side. */
static bool load_side(struct viewer_session *session, enum viewer_side side,
		      struct profile **profiles, GError **error)
{
	const struct viewer_setup *setup = &session->setup;
	if (side == SIDE_ALL)
		return (profiles[side] = load(setup, side, error));
	if (!viewer_session_can_compare(session))
		return error_set(error, 0,
				 "a difference needs two files, OLD and NEW, and no pipe");
	AUTO(profile)
	old = load(setup, SIDE_OLD, error);
	struct profile *new = old ? load(setup, SIDE_NEW, error) : NULL;
	if (!new)
		return false;
	g_ptr_array_unref(session->alignment);
	session->alignment = g_ptr_array_new_with_free_func(g_free);
	align_images(old, new, session->alignment);
	profiles[SIDE_OLD] = g_steal_pointer(&old);
	profiles[SIDE_NEW] = new;
	return true;
}

enum viewer_side viewer_session_first_side(const struct viewer_session *session)
{
	return session->setup.starts_with_difference ? SIDE_NEW : SIDE_ALL;
}

/* Moves the profiles into a session of their own. */
static void set_aside(struct viewer_session *session, GPtrArray *alignment)
{
	struct viewer_session *earlier = g_memdup2(session, sizeof(*session));
	earlier->alignment = g_ptr_array_ref(alignment);
	earlier->trouble = NULL;
	earlier->earlier = NULL;
	memset(session->profiles, 0, sizeof(session->profiles));
	memset(session->binaries, 0, sizeof(session->binaries));
	if (session->earlier->len == MAX_HELD)
		g_ptr_array_remove_index(session->earlier, 0);
	g_ptr_array_add(session->earlier, earlier);
}

static void load_all(struct viewer_session *session)
{
	g_autoptr(GPtrArray) alignment = g_ptr_array_ref(session->alignment);
	int64_t start = g_get_monotonic_time();
	wall_clock_renew();
	g_clear_error(&session->trouble);
	session->signature = sign_files(session->setup.paths);
	struct profile *profiles[SIDE_COUNT] = { 0 };
	/* A daemon's folder that was reset holds nothing, and so should the page. */
	if (load_side(session, viewer_session_first_side(session), profiles, &session->trouble) ||
	    session->trouble->code == ENODATA) {
		if (session->held_until > start &&
		    session->profiles[viewer_session_first_side(session)])
			set_aside(session, alignment);
		session->held_until = 0;
		drop_profiles(session);
		memcpy(session->profiles, profiles, sizeof(profiles));
	}
	session->revision++;
	int64_t end = g_get_monotonic_time();
	session->reload_after = end + PAUSE_FACTOR * (end - start);
}

struct viewer_session *viewer_session_new(const struct viewer_setup *setup, struct profile *profile)
{
	struct viewer_session *session = g_new0(struct viewer_session, 1);
	session->setup = *setup;
	session->alignment = g_ptr_array_new_with_free_func(g_free);
	session->earlier = g_ptr_array_new_with_free_func((GDestroyNotify)viewer_session_free);
	session->profiles[SIDE_ALL] = profile;
	if (!profile)
		load_all(session);
	return session;
}

void viewer_session_free(struct viewer_session *session)
{
	drop_profiles(session);
	g_ptr_array_unref(session->alignment);
	g_clear_pointer(&session->earlier, g_ptr_array_unref);
	g_clear_error(&session->trouble);
	g_free(session);
}

struct viewer_session *viewer_session_hold(struct viewer_session *session, uint64_t revision)
{
	struct viewer_session *held = session;
	for (size_t i = 0; i < session->earlier->len; i++) {
		struct viewer_session *earlier = session->earlier->pdata[i];
		held = earlier->revision == revision ? earlier : held;
	}
	held->held_until = g_get_monotonic_time() + HOLD_FOR;
	return held;
}

void viewer_session_refresh(struct viewer_session *session)
{
	for (size_t i = session->earlier->len; i--;) {
		const struct viewer_session *earlier = session->earlier->pdata[i];
		if (earlier->held_until < g_get_monotonic_time())
			g_ptr_array_remove_index(session->earlier, i);
	}
	if (!can_reload(&session->setup) || sign_files(session->setup.paths) == session->signature)
		return;
	session->changed_at = g_get_monotonic_time();
	if (session->changed_at >= session->reload_after)
		load_all(session);
}

bool viewer_session_is_live(const struct viewer_session *session)
{
	return session->changed_at && g_get_monotonic_time() - session->changed_at < LIVE_FOR;
}

bool viewer_session_can_compare(const struct viewer_session *session)
{
	return session->setup.paths[1] && !session->setup.paths[2] && can_reload(&session->setup);
}

struct profile *viewer_session_profile(struct viewer_session *session, enum viewer_side side,
				       GError **error)
{
	if (!session->profiles[viewer_session_first_side(session)])
		g_propagate_error(error, g_error_copy(session->trouble));
	else if (!session->profiles[side])
		load_side(session, side, session->profiles, error);
	return session->profiles[side];
}

bool viewer_session_is_store(const struct viewer_session *session)
{
	return address_is_url(session->setup.paths[0]);
}

struct profile *viewer_session_load_by_host(const struct viewer_session *session,
					    enum viewer_side side, GError **error)
{
	struct selection *selection = session->setup.selection;
	selection->row_label = LABEL_HOST;
	selection->row_choices = grouping_names;
	struct profile *profile = load(&session->setup, side, error);
	selection->row_label = NULL;
	return profile;
}

const char *viewer_session_first_metric(const struct viewer_session *session,
					struct profile *profile)
{
	AUTO(query) query = query_new(profile, session->setup.metric, NULL, NULL);
	return query ? profile_metric(profile, query->metric)->name
		     : profile_metric(profile, profile_count(profile, PROFILE_METRICS) > 1)->name;
}

struct binaries *viewer_session_binaries(struct viewer_session *session, enum viewer_side side)
{
	if (!session->binaries[side])
		session->binaries[side] =
			binaries_new(session->profiles[side], session->setup.debug,
				     session->changed_at ? 0 : session->setup.written_ns);
	return session->binaries[side];
}
