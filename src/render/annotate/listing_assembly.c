/* Fills a listing with instructions, each run of them under the source line that it came from. */
#include <inttypes.h>
#include <string.h>

#include "profile/machines.h"
#include "render/annotate/listing.h"
#include "text/units.h"

/* A hot loop of up to this many instructions is shown whole, since half a loop says little. */
#define MAX_WHOLE_LOOP 48

struct piece_lister {
	struct listing *listing;
	const struct code_piece *piece;
	const struct instruction_site **sites; /* by instruction; NULL if it has no cost */
	int64_t *loop_costs;
	uint32_t *loop_numbers; /* in the order of their addresses */
	uint32_t loop_columns;
	struct source_frame origin; /* of the last instruction shown */
	GHashTable *noted_files;
	bool lacks_lines; /* some origins came from the profile alone */
};

static const struct instruction *instruction_at(const struct piece_lister *lister, size_t index)
{
	return &g_array_index(lister->piece->instructions, struct instruction, index);
}

static const struct loop *loop_at(const struct piece_lister *lister, uint32_t id)
{
	return &g_array_index(lister->piece->loops, struct loop, id);
}

static enum metric_rule rule_of(const struct piece_lister *lister)
{
	return query_rule(lister->listing->lister->annotation->query);
}

static void number_loops(struct piece_lister *lister, uint32_t id, uint32_t *numbered)
{
	if (!id || lister->loop_numbers[id])
		return;
	number_loops(lister, loop_at(lister, id)->parent, numbered);
	lister->loop_numbers[id] = ++*numbered;
}

static void measure_loops(struct piece_lister *lister, const bool *shown)
{
	uint32_t numbered = 0;
	for (uint32_t i = 0; i < lister->piece->instructions->len; i++) {
		uint32_t innermost = instruction_at(lister, i)->loop;
		if (shown[i])
			lister->loop_columns =
				MAX(lister->loop_columns, loop_at(lister, innermost)->depth);
		for (uint32_t id = innermost; id; id = loop_at(lister, id)->parent) {
			if (lister->sites[i])
				lister->loop_costs[id] =
					metric_combine(rule_of(lister), lister->loop_costs[id],
						       lister->sites[i]->cost->self);
		}
		number_loops(lister, innermost, &numbered);
	}
}

/* A column for each depth. `above` asks for the marks between an instruction and the one before. */
static const char *loop_marks(const struct piece_lister *lister, uint32_t index, bool above)
{
	const char *marks[LOOPS_MAX_DEPTH + 1] = { 0 };
	for (size_t i = 0; i < lister->loop_columns; i++)
		marks[i] = " ";
	for (uint32_t id = instruction_at(lister, index)->loop; id;
	     id = loop_at(lister, id)->parent) {
		const struct loop *loop = loop_at(lister, id);
		if (loop->first != index)
			marks[loop->depth - 1] = loop->last == index && !above ? "└" : "│";
		else if (!above)
			marks[loop->depth - 1] = loop->last == index ? "↺" : "┌";
	}
	g_autofree char *joined = g_strjoinv("", (char **)marks);
	return g_string_chunk_insert_const(lister->listing->strings, joined);
}

/* Debug information covers every instruction, and the profile only those with a cost. */
static struct source_frame find_origin(struct piece_lister *lister, uint32_t index)
{
	const struct lister *shared = lister->listing->lister;
	const struct profile *profile = shared->annotation->query->profile;
	struct source_frame origin = { 0 };
	bool is_inlined = false;
	if (!lister->piece->trouble)
		origin = binaries_line(shared->binaries, lister->piece->image,
				       instruction_at(lister, index)->address, &is_inlined);
	if (!origin.source && lister->sites[index]) {
		const struct frame *frame = profile_frame(
			profile, profile_location(profile, lister->sites[index]->location)->frame);
		origin.function = profile_function(profile, frame->function)->name;
		origin.source = annotation_file_of(shared->annotation, frame);
		origin.line = frame->line;
		is_inlined = frame->caller;
		lister->lacks_lines |= frame->line != 0;
	}
	if (!origin.line || !origin.source || !*origin.source)
		return (struct source_frame){ 0 };
	origin.function = is_inlined ? origin.function : NULL;
	return origin;
}

static void add_origin(struct piece_lister *lister, uint32_t index,
		       const struct source_frame *origin)
{
	struct listing *listing = lister->listing;
	if (!origin->line || (origin->line == lister->origin.line &&
			      !g_strcmp0(origin->source, lister->origin.source)))
		return;
	lister->origin = *origin;
	const struct source_file *file =
		listing_open_source(listing, origin->source, lister->piece->image, origin->line);
	g_hash_table_add(lister->noted_files, (void *)file);
	g_autofree char *text = source_file_line(file, origin->line);
	listing_add(listing,
		    (struct listing_row){
			    LISTING_ORIGIN,
			    .text = text ? listing_text(listing, "%s", g_strchug(text)) : NULL,
			    .comment = origin->function,
			    .file = origin->source,
			    .line = origin->line,
			    .loop_marks = loop_marks(lister, index, true),
		    });
}

/* Describes loop `id` and those around it, as far as they start at instruction `index`. */
static void append_loop_remarks(const struct piece_lister *lister, uint32_t id, uint32_t index,
				GString *out)
{
	if (!id || loop_at(lister, id)->first != index)
		return;
	append_loop_remarks(lister, loop_at(lister, id)->parent, index, out);
	char cost[32];
	g_string_append_printf(
		out, "%sloop %u: %s self", out->len ? "; " : "", lister->loop_numbers[id],
		listing_cost_text(lister->listing->lister, lister->loop_costs[id], cost));
}

static const char *remarks(const struct piece_lister *lister, uint32_t index)
{
	g_autoptr(GString) out = g_string_new(NULL);
	append_loop_remarks(lister, instruction_at(lister, index)->loop, index, out);
	const struct instruction_site *site = lister->sites[index];
	if (site && site->taken)
		g_string_append_printf(out, "%staken %s time%s", out->len ? "; " : "",
				       units_count(site->taken).text, site->taken == 1 ? "" : "s");
	return out->len ? listing_text(lister->listing, "%s", out->str) : NULL;
}

/* Sets `*target` to the name of the code outside the piece that it refers to, if it has one. */
static const char *instruction_text(const struct piece_lister *lister,
				    const struct instruction *instruction, char **target)
{
	const struct lister *shared = lister->listing->lister;
	const struct function_code *code = &lister->piece->code;
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(code->bytes, &size);
	uint64_t operand;
	g_autofree char *text = disassembly_format(code->machine, instruction,
						   bytes + (instruction->address - code->address),
						   shared->syntax, &operand);
	if (operand && (operand - code->address >= size || instruction->flow == FLOW_CALL))
		*target = binaries_name(shared->binaries, lister->piece->image, operand);
	/* Only x86-64 writes an address as its distance from the instruction. */
	if (operand && !instruction->target && code->machine == EM_X86_64)
		return listing_text(lister->listing, "%s  # 0x%" PRIx64, text, operand);
	return listing_text(lister->listing, "%s", text);
}

/* A row for the only callee would repeat the instruction, unless it adds a count. */
static bool calls_say_more(const struct lister *shared, const struct place_cost *cost,
			   const char *target)
{
	if (cost->call_count != 1 || cost->calls->calls || shared->extent == EXTENT_DATA)
		return true;
	return g_strcmp0(target,
			 groups_get(shared->annotation->functions, cost->calls->callee)->name);
}

static void add_instruction(struct piece_lister *lister, uint32_t index)
{
	const struct instruction *instruction = instruction_at(lister, index);
	const struct instruction_site *site = lister->sites[index];
	struct source_frame origin = find_origin(lister, index);
	add_origin(lister, index, &origin);
	g_autofree char *target = NULL;
	struct listing_row row = {
		.kind = LISTING_INSTRUCTION,
		.cost = site ? *site->cost : (struct place_cost){ 0 },
		.comment = remarks(lister, index),
		.file = origin.source,
		.line = origin.line,
		.address = instruction->address,
		.loop_marks = loop_marks(lister, index, false),
		.loop_depth = loop_at(lister, instruction->loop)->depth,
		.site = site,
	};
	if (!lister->piece->trouble)
		row.text = instruction_text(lister, instruction, &target);
	if (target)
		row.target = g_string_chunk_insert_const(lister->listing->strings, target);
	listing_add(lister->listing, row);
	if (calls_say_more(lister->listing->lister, &row.cost, target))
		listing_add_calls(lister->listing, &row.cost);
}

static void show_range(bool *shown, size_t *shown_up_to, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		shown[i] = true;
	*shown_up_to = MAX(*shown_up_to, end);
}

static bool *choose_shown(const struct piece_lister *lister, const struct heat *heat)
{
	const struct lister *shared = lister->listing->lister;
	size_t count = lister->piece->instructions->len;
	size_t context = lister->piece->trouble ? 0 : shared->context;
	bool *shown = g_new0(bool, count);
	size_t done = 0;
	if (shared->extent != EXTENT_HOT)
		show_range(shown, &done, 0, count);
	for (size_t i = 0; i < count && shared->extent == EXTENT_HOT; i++) {
		if (!lister->sites[i] || !listing_is_hot(heat, lister->sites[i]->cost))
			continue;
		show_range(shown, &done, MAX(i - MIN(i, context), done),
			   MIN(i + context + 1, count));
		const struct loop *loop = loop_at(lister, instruction_at(lister, i)->loop);
		if (loop->depth && loop->last - loop->first < MAX_WHOLE_LOOP)
			show_range(shown, &done, loop->first, loop->last + 1);
	}
	for (size_t i = 0; done && i < count; i++)
		shown[i] |= (!i || shown[i - 1]) && (i + 1 == count || shown[i + 1]);
	return shown;
}

static void add_instructions(struct piece_lister *lister, const bool *shown)
{
	const char *noun = lister->piece->trouble ? "other place" : "instruction";
	size_t folded = 0;
	int64_t self = 0;
	for (uint32_t i = 0; i < lister->piece->instructions->len; i++) {
		if (!shown[i]) {
			folded++;
			if (lister->sites[i])
				self = metric_combine(rule_of(lister), self,
						      lister->sites[i]->cost->self);
			continue;
		}
		listing_add_fold(lister->listing, folded, noun, self);
		if (folded)
			lister->origin.line = 0;
		folded = self = 0;
		add_instruction(lister, i);
	}
	listing_add_fold(lister->listing, folded, noun, self);
}

static void note_presumed(struct listing *listing, const struct code_piece *piece)
{
	const struct lister *lister = listing->lister;
	const struct image *image = profile_image(lister->annotation->query->profile, piece->image);
	if (piece->code.is_presumed && !piece->trouble &&
	    g_hash_table_add(lister->explained, (void *)image->name))
		listing_add_note(
			listing,
			listing_text(
				listing,
				"The profile has no build id to prove that %s is the one that ran.",
				image->path));
}

static void add_piece(struct listing *listing, const struct code_piece *piece,
		      const struct heat *heat, GHashTable *noted_files)
{
	g_autofree const struct instruction_site **sites =
		g_new0(const struct instruction_site *, piece->instructions->len);
	for (size_t i = 0; i < piece->sites->len; i++) {
		const struct instruction_site *site =
			&g_array_index(piece->sites, struct instruction_site, i);
		sites[site->index] = site;
	}
	g_autofree int64_t *loop_costs = g_new0(int64_t, piece->loops->len);
	g_autofree uint32_t *loop_numbers = g_new0(uint32_t, piece->loops->len);
	struct piece_lister lister = {
		listing, piece, sites, loop_costs, loop_numbers, .noted_files = noted_files,
	};
	g_autofree bool *shown = choose_shown(&lister, heat);
	measure_loops(&lister, shown);
	if (piece->trouble)
		listing_add_note(listing,
				 listing_text(listing, "No assembly: %s.", piece->trouble));
	add_instructions(&lister, shown);
	if (lister.lacks_lines && !piece->trouble)
		listing_add_note(
			listing,
			"Without the binary's debug information, only instructions that have a cost have a known line.");
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void note_missing_sources(struct listing *listing, GHashTable *files)
{
	g_autoptr(GPtrArray) troubles = g_ptr_array_new();
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, files);
	for (void *file; g_hash_table_iter_next(&iterator, &file, NULL);) {
		if (((struct source_file *)file)->trouble)
			g_ptr_array_add(troubles, ((struct source_file *)file)->trouble);
	}
	g_ptr_array_sort(troubles, compare_texts);
	for (size_t i = 0; i < troubles->len; i++)
		listing_add_note(listing, troubles->pdata[i]);
}

static bool mixes_machines(const GArray *pieces, uint32_t machine)
{
	for (size_t i = 0; i < pieces->len; i++) {
		const struct code_piece *piece = &g_array_index(pieces, struct code_piece, i);
		if (!piece->trouble && piece->code.machine != machine)
			return true;
	}
	return false;
}

static void add_piece_title(struct listing *listing, const GArray *pieces,
			    const struct function_code *code)
{
	bool is_mixed = mixes_machines(pieces, code->machine);
	const char *text = listing_text(listing, "%s%spart at 0x%" PRIx64,
					is_mixed ? machine_name(code->machine) : "",
					is_mixed ? " " : "", code->address);
	listing_add(listing, (struct listing_row){ LISTING_FILE, .text = text });
}

void listing_add_assembly(struct listing *listing, const GArray *pieces)
{
	g_autoptr(GPtrArray) costs = g_ptr_array_new();
	for (size_t i = 0; i < pieces->len; i++) {
		const GArray *sites = g_array_index(pieces, struct code_piece, i).sites;
		for (size_t j = 0; j < sites->len; j++)
			g_ptr_array_add(
				costs,
				(void *)g_array_index(sites, struct instruction_site, j).cost);
	}
	struct heat heat = listing_heat(listing, costs);
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < pieces->len; i++) {
		const struct code_piece *piece = &g_array_index(pieces, struct code_piece, i);
		note_presumed(listing, piece);
		if (pieces->len > 1 && !piece->trouble)
			add_piece_title(listing, pieces, &piece->code);
		add_piece(listing, piece, &heat, files);
	}
	note_missing_sources(listing, files);
}
