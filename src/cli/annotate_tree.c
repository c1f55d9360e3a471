#include "cli/annotate_tree.h"

#include <limits.h>
#include <string.h>

#include "cli/options/width.h"
#include "os/output_tree.h"

/* So that no copy can take the place of a source file. */
#define SUFFIX ".annotated"
#define MAX_MISSING_LISTED 5
#define MAX_STEM_SIZE (NAME_MAX - sizeof("~4294967295" SUFFIX))

struct tree {
	const struct lister *lister;
	struct output_tree output;
	const char *headline;
	GHashTable *taken; /* paths of copies */
};

/* A relative path that stays below its start, and that no other copy has. */
static const char *choose_path(struct tree *tree, const char *source)
{
	g_autofree char *canonical = g_canonicalize_filename(source, "/");
	const char *relative = canonical + strspn(canonical, "/");
	char *name = strrchr(canonical, '/') + 1;
	name[MIN(strlen(name), MAX_STEM_SIZE)] = '\0';
	char *path = g_strconcat(relative, SUFFIX, NULL);
	for (unsigned number = 2; g_hash_table_contains(tree->taken, path); number++) {
		g_free(path);
		path = g_strdup_printf("%s~%u" SUFFIX, relative, number);
	}
	g_hash_table_add(tree->taken, path);
	return path;
}

static void print_entry(const struct lister *lister, const struct subject *subject,
			const char *text)
{
	struct terminal terminal = width_terminal();
	char cost[32];
	int used = printf("%10s  ", listing_cost_text(lister, subject->self, cost));
	terminal_line_from(&terminal, MAX(used, 0), INK_PLAIN, text);
}

static bool write_copy(struct tree *tree, const struct listing *listing, GError **error)
{
	const char *path = choose_path(tree, listing->subject->file);
	g_autofree char *shown = g_build_filename(tree->output.path, path, NULL);
	FILE *out = output_tree_create(&tree->output, path, error);
	if (!out)
		return false;
	fprintf(out, "%s\n\n", tree->headline);
	listing_print(listing, NULL, &(struct terminal){ .out = out });
	if (!output_tree_close(&tree->output, path, out, error))
		return false;

	print_entry(tree->lister, listing->subject, shown);
	return true;
}

static bool write_copies(struct tree *tree, GError **error)
{
	const struct lister *lister = tree->lister;
	const struct subject *missing[MAX_MISSING_LISTED];
	g_autoptr(GPtrArray) troubles = g_ptr_array_new_with_free_func(g_free);
	size_t missing_count = 0;
	for (size_t i = 0; i < lister->annotation->subjects->len; i++) {
		const struct subject *subject = annotation_subject(lister->annotation, i);
		const char *trouble = sources_get(lister->sources, subject->file)->trouble;
		AUTO(listing) listing = trouble ? NULL : listing_new(lister, i);
		if (listing && !write_copy(tree, listing, error))
			return false;
		if (trouble && missing_count++ < MAX_MISSING_LISTED) {
			missing[troubles->len] = subject;
			g_ptr_array_add(troubles, g_strdup(trouble));
		}
		sources_drop(lister->sources, subject->file);
	}
	for (size_t i = 0; i < troubles->len; i++)
		print_entry(lister, missing[i], troubles->pdata[i]);
	if (missing_count > MAX_MISSING_LISTED)
		printf("%10s  … and %zu more without source, which --by file --all shows\n", "",
		       missing_count - MAX_MISSING_LISTED);
	return g_hash_table_size(tree->taken) ||
	       error_set(error, 0, "wrote nothing to %s: %s", tree->output.path,
			 missing_count ? "no source file was found"
				       : "no source line has a cost; build with -g");
}

bool annotate_tree_write(const struct lister *lister, const char *directory, const char *headline,
			 GError **error)
{
	SCOPED(output_tree) output;
	if (!output_tree_init(&output, directory, error))
		return false;
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return write_copies(&(struct tree){ lister, output, headline, taken }, error);
}
