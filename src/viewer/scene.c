#include "viewer/scene.h"

#include <errno.h>
#include <sys/stat.h>

#include "formats/folder.h"
#include "query/diff/align.h"
#include "text/wall_clock.h"

#define LIVE_FOR (4 * G_TIME_SPAN_SECOND)
/* After each load there is a pause this many times as long, to spare the profiled machine. */
#define PAUSE_FACTOR 4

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
static bool can_reload(const struct scene_setup *setup)
{
	for (char *const *path = setup->paths; *path; path++) {
		struct stat status;
		if (g_str_equal(*path, "-") ||
		    (!stat(*path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
			return false;
	}
	return setup->selection;
}

static void drop_profiles(struct scene *scene)
{
	for (enum scene_side side = 0; side < SIDE_COUNT; side++) {
		g_clear_pointer(&scene->binaries[side], binaries_free);
		g_clear_pointer(&scene->profiles[side], profile_free);
	}
}

static struct profile *load(const struct scene_setup *setup, enum scene_side side,
			    char *const *paths, GError **error)
{
	return selection_load_afresh(setup->selection, paths, setup->labels[side], error);
}

/* The old and the new side come as a pair. `profiles` is by side. */
static bool load_side(const struct scene *scene, enum scene_side side, struct profile **profiles,
		      GError **error)
{
	const struct scene_setup *setup = &scene->setup;
	if (side == SIDE_ALL)
		return (profiles[side] = load(setup, side, setup->paths, error));
	if (!scene_can_compare(scene))
		return error_set(error, 0,
				 "a difference needs two files, OLD and NEW, and no pipe");
	AUTO(profile)
	old = load(setup, SIDE_OLD, (char *[]){ setup->paths[0], NULL }, error);
	struct profile *new = old ? load(setup, SIDE_NEW, setup->paths + 1, error) : NULL;
	if (!new)
		return false;
	g_ptr_array_set_size(scene->alignment, 0);
	align_images(old, new, scene->alignment);
	profiles[SIDE_OLD] = g_steal_pointer(&old);
	profiles[SIDE_NEW] = new;
	return true;
}

enum scene_side scene_first_side(const struct scene *scene)
{
	return scene->setup.starts_with_difference ? SIDE_NEW : SIDE_ALL;
}

static void load_all(struct scene *scene)
{
	int64_t start = g_get_monotonic_time();
	wall_clock_renew();
	g_clear_error(&scene->trouble);
	scene->signature = sign_files(scene->setup.paths);
	struct profile *profiles[SIDE_COUNT] = { 0 };
	/* A daemon's folder that was reset holds nothing, and so should the page. */
	if (load_side(scene, scene_first_side(scene), profiles, &scene->trouble) ||
	    scene->trouble->code == ENODATA) {
		drop_profiles(scene);
		memcpy(scene->profiles, profiles, sizeof(profiles));
	}
	scene->revision++;
	int64_t end = g_get_monotonic_time();
	scene->reload_after = end + PAUSE_FACTOR * (end - start);
}

struct scene *scene_new(const struct scene_setup *setup, struct profile *profile)
{
	struct scene *scene = g_new0(struct scene, 1);
	scene->setup = *setup;
	scene->alignment = g_ptr_array_new_with_free_func(g_free);
	scene->profiles[SIDE_ALL] = profile;
	if (!profile)
		load_all(scene);
	return scene;
}

void scene_free(struct scene *scene)
{
	drop_profiles(scene);
	g_ptr_array_unref(scene->alignment);
	g_clear_error(&scene->trouble);
	g_free(scene);
}

void scene_refresh(struct scene *scene)
{
	if (!can_reload(&scene->setup) || sign_files(scene->setup.paths) == scene->signature)
		return;
	scene->changed_at = g_get_monotonic_time();
	if (scene->changed_at >= scene->reload_after)
		load_all(scene);
}

bool scene_is_live(const struct scene *scene)
{
	return scene->changed_at && g_get_monotonic_time() - scene->changed_at < LIVE_FOR;
}

bool scene_can_compare(const struct scene *scene)
{
	return scene->setup.paths[1] && !scene->setup.paths[2] && can_reload(&scene->setup);
}

struct profile *scene_profile(struct scene *scene, enum scene_side side, GError **error)
{
	if (!scene->profiles[scene_first_side(scene)])
		g_propagate_error(error, g_error_copy(scene->trouble));
	else if (!scene->profiles[side])
		load_side(scene, side, scene->profiles, error);
	return scene->profiles[side];
}

struct binaries *scene_binaries(struct scene *scene, enum scene_side side)
{
	if (!scene->binaries[side])
		scene->binaries[side] =
			binaries_new(scene->profiles[side], scene->setup.debug,
				     scene->changed_at ? 0 : scene->setup.written_ns);
	return scene->binaries[side];
}
