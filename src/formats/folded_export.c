#include "formats/folded_export.h"

#include <inttypes.h>
#include <string.h>

#include "query/tree.h"
#include "text/text.h"
#include "text/units.h"

/* The format has no escapes, so the separator becomes a colon, as other tools have it. */
static char *frame_text(const struct group *group)
{
	g_autofree char *name = text_printable(group->name);
	bool marked = group->kernel && !g_str_has_suffix(name, "_[k]");
	return g_strconcat(g_strdelimit(name, ";", ':'), marked ? "_[k]" : "", NULL);
}

bool folded_export(struct query *query, FILE *out, GError **error)
{
	AUTO(groups) groups = groups_new(query->profile, BY_NAME);
	AUTO(call_tree) tree = call_tree_new(query, groups, TREE_MERGED, error);
	if (!tree)
		return false;
	call_tree_sort(tree, call_tree_compare_names);

	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	for (uint32_t id = 0; id < groups->table.count; id++)
		g_ptr_array_add(texts, frame_text(groups_get(groups, id)));

	bool has_fractions =
		g_str_equal(profile_metric(query->profile, query->metric)->unit, UNITS_MILLIONTHS);
	g_autoptr(GString) line = g_string_new(NULL);
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk) && !ferror(out);) {
		const struct call_node *node = call_tree_node(tree, walk.node);
		const char *text = texts->pdata[node->group];
		if (walk.leaving) {
			g_string_truncate(line, line->len - strlen(text) - 1);
			continue;
		}
		g_string_append(g_string_append_c(line, ';'), text);
		if (!node->self)
			continue;
		fwrite(line->str + 1, 1, line->len - 1, out);
		if (has_fractions)
			fprintf(out, " %s\n", units_millionths(node->self).text);
		else
			fprintf(out, " %" PRId64 "\n", node->self);
	}
	return true;
}
