/*
 * What a profile should hold and does not. Most gaps are rows of their own table. Others follow
 * from facts that the profile has anyway, such as a run's exit status, so files from before that
 * table have them too. Everything that shows, stores or judges gaps starts from gaps_list().
 */
#pragma once

#include "profile/profile.h"

/* All gaps, as struct gap. Their text lives as long as the profile. */
GArray *gaps_list(const struct profile *profile);

static inline struct gap *gaps_at(const GArray *gaps, size_t index)
{
	return &g_array_index(gaps, struct gap, index);
}

/* As JSON and stores name a kind: "command_failed". An unknown name gives GAP_OTHER. */
const char *gap_kind_name(enum gap_kind kind);
enum gap_kind gap_kind_find(const char *name);

struct gap_sentence {
	enum gap_kind kind;
	char *text;
};

/*
 * The words for `gaps`, as struct gap_sentence, which the array frees. Gaps that are alike share a
 * sentence, and a kind has only a few. Names in them are raw: make them printable as needed.
 */
GArray *gaps_describe(struct profile *profile, const GArray *gaps);

static inline struct gap_sentence *gap_sentences_at(const GArray *sentences, size_t index)
{
	return &g_array_index(sentences, struct gap_sentence, index);
}
