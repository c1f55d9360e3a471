/* The words for a verdict. */
#pragma once

#include "render/diff/diff.h"

/* These take any verdict but VERDICT_NONE. The name is for programs. */
const char *diff_verdict_name(enum verdict verdict);
enum ink diff_verdict_ink(enum verdict verdict);
char *diff_verdict_sentence(const struct diff_report *report);
