/*
 * Moves a recorder's file from its spare name to its place, and loses nobody's file by that.
 *
 * A profile that is there becomes FILE.old, or FILE.failed if its run failed and that of FILE.old
 * did not. If it is another recorder's, the new file goes beside it instead, as FILE.PID.tally.
 */
#pragma once

#include "recording/output_file.h"

/* A recorder whose file went beside gives its run this setting, which tells later ones. */
#define OUTPUT_PLACE_SHARED_SETTING "shared-output"

/* Fails if that would replace something that is not a profile. */
bool output_place_check(const char *path, GError **error);

/* Whether the file is a whole profile of commands that succeeded. */
bool output_place_holds_good_profile(const char *path);

/* Each returns whether the file has left its spare name. */
bool output_place_take(struct output_file *file);
bool output_place_take_if_free(struct output_file *file); /* of all but an empty file */
bool output_place_take_beside(struct output_file *file);

bool output_place_is_profile(GBytes *head, const void *unused);

/* For the text of a stand-in, which like its original overwrites what it is told to. */
bool output_place_is_no_profile(GBytes *head, const void *unused);
