/*
 * The readers of foreign formats. NAME_detect() tells from the start of the content whether it is
 * meant to be in that format, and NAME_import() reads it into a new profile of one run. `name` is
 * for messages.
 */
#pragma once

#include "profile/profile.h"

bool callgrind_detect(GBytes *content);
struct profile *callgrind_import(GBytes *content, const char *name, GError **error);
struct profile *callgrind_import_verbatim(GBytes *content, const char *name, GError **error);

bool gperftools_detect(GBytes *content);
struct profile *gperftools_import(GBytes *content, const char *name, GError **error);

bool igprof_detect(GBytes *content);
struct profile *igprof_import(GBytes *content, const char *name, GError **error);
struct profile *igprof_import_mangled(GBytes *content, const char *name, GError **error);

bool perf_script_detect(GBytes *content);
struct profile *perf_script_import(GBytes *content, const char *name, GError **error);

bool pprof_detect(GBytes *content);
struct profile *pprof_import(GBytes *content, const char *name, GError **error);

/* Lines of other formats may end in a number too, so ask this one last. */
bool folded_detect(GBytes *content);
struct profile *folded_import(GBytes *content, const char *name, GError **error);
