/*
 * Gaps in formats that have only comments for them. Each file gets their sentences, for people,
 * and a line for each gap, from which Tally restores it.
 */
#pragma once

#include "formats/import.h"
#include "profile/gaps.h"

#define GAP_COMMENT "#tally gap "
#define GAP_SENTENCE_LABEL "Gap"

/* Both give printable text of one line each, which the array frees. */
GPtrArray *gap_comments_sentences(struct profile *profile);
GPtrArray *gap_comments_encode(const struct profile *profile, const GArray *gaps);

/* `text` is what follows GAP_COMMENT. One that makes no sense still counts as a gap. */
void gap_comments_restore(struct import *import, struct span text);
