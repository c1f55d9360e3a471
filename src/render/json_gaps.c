#include "render/json_gaps.h"

#include "profile/gaps.h"

json_t *json_gap_list(const GArray *sentences)
{
	json_t *list = json_array();
	for (size_t i = 0; i < sentences->len; i++) {
		const struct gap_sentence *sentence = gap_sentences_at(sentences, i);
		json_array_append_new(list,
				      json_pack("{ssso}", "kind", gap_kind_name(sentence->kind),
						"text", json_text(sentence->text)));
	}
	return list;
}

json_t *json_gaps(const struct query *query)
{
	g_autoptr(GArray) sentences = query_describe_gaps(query);
	return json_gap_list(sentences);
}
