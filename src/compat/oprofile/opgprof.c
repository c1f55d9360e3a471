/* opgprof: gmon.out for one image. */
#include <sys/gmon_out.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/oprofile/tables.h"
#include "os/output.h"

/* gprof tells no finer. */
#define BIN_SIZE 2
#define STRETCH_SIZE 4096
#define BIN_COUNT (STRETCH_SIZE / BIN_SIZE)

struct stretch {
	uint64_t start;
	/* not in the key */
	int64_t bins[BIN_COUNT];
};

struct gmon {
	const struct op_tables *tables;
	const char *image;
	double threshold;
	FILE *out;
};

static bool is_in_image(const struct gmon *gmon, uint32_t symbol)
{
	return op_tables_symbol(gmon->tables, symbol)->image == gmon->image;
}

/* A bin has 16 bits, but gprof adds up records for the same addresses. */
static void write_stretch(FILE *out, struct stretch *stretch)
{
	for (size_t round = 0, left = 1; left && round < INT32_MAX / UINT16_MAX; round++) {
		uint16_t bins[BIN_COUNT];
		left = 0;
		for (size_t i = 0; i < BIN_COUNT; i++) {
			bins[i] = CLAMP(stretch->bins[i], 0, UINT16_MAX);
			stretch->bins[i] -= bins[i];
			left += stretch->bins[i] > 0;
		}
		struct gmon_hist_hdr header = { .dimen = "samples", .dimen_abbrev = '1' };
		memcpy(header.low_pc, &stretch->start, sizeof(header.low_pc));
		memcpy(header.high_pc, &(uint64_t){ stretch->start + STRETCH_SIZE },
		       sizeof(header.high_pc));
		memcpy(header.hist_size, &(uint32_t){ BIN_COUNT }, sizeof(header.hist_size));
		memcpy(header.prof_rate, &(uint32_t){ 1 }, sizeof(header.prof_rate));
		fputc(GMON_TAG_TIME_HIST, out);
		fwrite(&header, sizeof(header), 1, out);
		fwrite(bins, sizeof(bins), 1, out);
	}
}

static void write_histogram(const struct gmon *gmon)
{
	const struct op_tables *tables = gmon->tables;
	struct table stretches;
	table_init(&stretches, sizeof(struct stretch), sizeof(uint64_t));
	g_autofree struct stretch *key = g_new0(struct stretch, 1);
	table_for_each(id, &tables->details) {
		const struct op_detail *detail = table_row(&tables->details, id);
		if (!is_in_image(gmon, detail->symbol) ||
		    !op_tables_reach(tables, op_tables_symbol(tables, detail->symbol)->counts,
				     gmon->threshold))
			continue;
		uint64_t address =
			profile_location(tables->input->profile, detail->location)->address;
		key->start = address - address % STRETCH_SIZE;
		struct stretch *stretch = table_row(&stretches, table_intern(&stretches, key));
		cost_add(&stretch->bins[address % STRETCH_SIZE / BIN_SIZE], *detail->counts);
	}
	table_for_each(id, &stretches)
		write_stretch(gmon->out, table_row(&stretches, id));
	table_deinit(&stretches);
}

/* An arc's count is one of samples, and not of calls. */
static void write_arcs(const struct gmon *gmon)
{
	const struct op_tables *tables = gmon->tables;
	table_for_each(id, &tables->edges) {
		const struct op_edge *edge = table_row(&tables->edges, id);
		if (!is_in_image(gmon, edge->caller) || !is_in_image(gmon, edge->callee))
			continue;
		struct gmon_cg_arc_record arc;
		memcpy(arc.from_pc,
		       &profile_location(tables->input->profile, edge->call_site)->address,
		       sizeof(arc.from_pc));
		memcpy(arc.self_pc,
		       &(uint64_t){ op_tables_address(
			       tables, op_tables_symbol(tables, edge->callee), NULL) },
		       sizeof(arc.self_pc));
		memcpy(arc.count, &(uint32_t){ MIN(*edge->counts, INT32_MAX) }, sizeof(arc.count));
		fputc(GMON_TAG_CG_ARC, gmon->out);
		fwrite(&arc, sizeof(arc), 1, gmon->out);
	}
}

/* The one that was named, or else the only application. */
static bool choose_image(struct gmon *gmon, GError **error)
{
	const struct op_specification *words = &gmon->tables->input->specification;
	bool has_names = words->values[OP_UNTAGGED] || words->values[OP_IMAGE] ||
			 words->values[OP_LIB_IMAGE];
	table_for_each(id, &gmon->tables->symbols) {
		const struct op_symbol *symbol = op_tables_symbol(gmon->tables, id);
		enum op_tag tag = words->values[OP_LIB_IMAGE] ? OP_LIB_IMAGE
				  : words->values[OP_IMAGE]   ? OP_IMAGE
							      : OP_UNTAGGED;
		if (has_names ? !op_specification_names(words, tag, symbol->image)
			      : symbol->image != symbol->application)
			continue;
		if (gmon->image && gmon->image != symbol->image)
			return error_set(error, 0,
					 "gmon.out is for one image; name %s, %s or another",
					 gmon->image, symbol->image);
		gmon->image = symbol->image;
	}
	if (gmon->tables->class_count > 1)
		return error_set(
			error, 0,
			"gmon.out is for one event; choose it with event:NAME and count:N");
	return gmon->image || op_input_refuse_empty(gmon->tables->input, error);
}

static bool is_gmon(GBytes *head, const void *unused)
{
	return g_str_has_prefix(g_bytes_get_data(head, NULL), "gmon");
}

int compat_opgprof(int argc, char **argv)
{
	struct op_reading reading = { 0 };
	const char *path = "gmon.out", *threshold = NULL;
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	const struct flag flags[] = { { "-o", "--output-filename", FLAG_TEXT, &path, "FILE",
					"Write FILE, and not gmon.out" },
				      { "-t", "--threshold", FLAG_TEXT, &threshold, "PERCENT",
					"Leave out the samples of symbols that have less" },
				      OP_READING_FLAGS(reading),
				      { 0 } };
	int status = op_parse_flags("[OPTION...] SPECIFICATION...", flags, false, argv, words);
	if (status >= 0)
		return status;
	g_autoptr(GError) error = NULL;
	AUTO(op_tables)
	tables = op_tables_new(&reading, &(struct op_request){ "tgid,cpu", .with_edges = true },
			       (char **)words->pdata, &error);
	struct gmon gmon = { .tables = tables };
	SCOPED(output)
	output = { .replaces = { .test = is_gmon, .kind = "a gmon.out file", .option = "-o" } };
	if (!tables || !cli_parse_share("--threshold", threshold, &gmon.threshold, &error) ||
	    !choose_image(&gmon, &error) ||
	    !output_open(&output, path, (char *[]){ (char *)gmon.image, NULL }, &error))
		return cli_fail(error);
	gmon.out = output.stream;
	fwrite(&(struct gmon_hdr){ { 'g', 'm', 'o', 'n' }, .version = { GMON_VERSION } },
	       sizeof(struct gmon_hdr), 1, gmon.out);
	write_histogram(&gmon);
	write_arcs(&gmon);
	return output_commit(&output, &error) ? CLI_SUCCESS : cli_fail(error);
}
