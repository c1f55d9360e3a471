#include "query/annotate/assembly.h"

/* Hand-written code may jump into an instruction, but another build misses most of them. */
#define MAX_MISFIT_PERCENT 10

struct builder {
	const struct profile *profile;
	struct binaries *binaries;
	const struct subject *subject;
	GArray *pieces;
	GArray *links;
	uint32_t place_count;
};

/* Callgrind counts runs of a branch only in the blocks where it was taken, so those are left out.
 */
struct branch {
	uint64_t address;
	uint64_t image;
	/* not in the key */
	int64_t taken;
};

static const struct location *location_at(const struct builder *builder, size_t index)
{
	return profile_location(builder->profile,
				g_array_index(builder->subject->locations, uint32_t, index));
}

static int compare_locations(const void *left, const void *right, void *profile)
{
	const struct location *a = profile_location(profile, *(const uint32_t *)left);
	const struct location *b = profile_location(profile, *(const uint32_t *)right);
	if (a->image != b->image)
		return a->image < b->image ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

static void clear_piece(void *pointer)
{
	struct code_piece *piece = pointer;
	g_clear_pointer(&piece->code.bytes, g_bytes_unref);
	g_clear_pointer(&piece->instructions, g_array_unref);
	g_clear_pointer(&piece->loops, g_array_unref);
	g_clear_pointer(&piece->sites, g_array_unref);
	g_clear_pointer(&piece->trouble, g_free);
}

/* The end of the run of locations from `first` that lie in the piece's code. */
static size_t end_of_piece(const struct builder *builder, const struct code_piece *piece,
			   size_t first)
{
	size_t end = first + 1;
	while (end < builder->subject->locations->len &&
	       location_at(builder, end)->image == piece->image &&
	       location_at(builder, end)->address - piece->code.address <
		       g_bytes_get_size(piece->code.bytes))
		end++;
	return end;
}

/* A location starts an instruction or lies inside a call. Go puts an interrupted one a byte early.
 */
static bool fits(const struct builder *builder, const struct code_piece *piece, size_t first,
		 size_t end)
{
	bool may_be_go = profile_has_trait(builder->profile, RUN_HAS_LOOSE_ADDRESSES);
	size_t misfits = 0;
	for (size_t i = first; i < end; i++) {
		uint64_t address = location_at(builder, i)->address;
		const struct instruction *instruction =
			&g_array_index(piece->instructions, struct instruction,
				       disassembly_find(piece->instructions, address));
		uint64_t offset = address - instruction->address;
		misfits += offset && instruction->flow != FLOW_CALL &&
			   !(may_be_go && offset + 1 == instruction->size);
	}
	return misfits * 100 <= (end - first) * MAX_MISFIT_PERCENT;
}

/* Fills in the code around location `first`, or the trouble. Returns the end of its locations. */
static size_t load_piece(struct builder *builder, size_t first, struct code_piece *piece)
{
	const struct location *location = location_at(builder, first);
	g_autoptr(GError) error = NULL;
	piece->image = location->image;
	if (!location->address) {
		piece->trouble = g_strdup("the profile has no addresses for this code");
		return first + 1;
	}
	if (!binaries_find_code(builder->binaries, piece->image, location->address, &piece->code,
				&error)) {
		piece->trouble = g_strdup(error->message);
		return first + 1;
	}
	size_t end = end_of_piece(builder, piece, first);
	piece->instructions =
		disassembly_decode(piece->code.machine, piece->code.bytes, piece->code.address);
	if (piece->code.is_presumed && !fits(builder, piece, first, end)) {
		clear_piece(piece);
		piece->trouble = g_strdup_printf(
			"%s is not the one that ran: the profile's addresses miss its instructions",
			profile_image(builder->profile, piece->image)->path);
	}
	return end;
}

static struct code_piece *keep_piece(struct builder *builder, struct code_piece *piece)
{
	GArray *pieces = builder->pieces;
	struct code_piece *last =
		pieces->len ? &g_array_index(pieces, struct code_piece, pieces->len - 1) : NULL;
	if (last && piece->trouble && last->image == piece->image &&
	    !g_strcmp0(last->trouble, piece->trouble)) {
		clear_piece(piece);
		return last;
	}
	if (piece->trouble)
		piece->instructions = g_array_new(false, false, sizeof(struct instruction));
	piece->loops = loops_find(piece->instructions);
	piece->sites = g_array_new(false, false, sizeof(struct instruction_site));
	g_array_append_val(pieces, *piece);
	return &g_array_index(pieces, struct code_piece, pieces->len - 1);
}

static void add_site(struct builder *builder, struct code_piece *piece, uint32_t location)
{
	uint64_t address = profile_location(builder->profile, location)->address;
	if (piece->trouble && disassembly_find(piece->instructions, address) < 0)
		g_array_append_vals(piece->instructions,
				    &(struct instruction){ address, .size = 1 }, 1);
	struct instruction_site site = { .index = disassembly_find(piece->instructions, address),
					 .location = location };
	GArray *sites = piece->sites;
	if (!sites->len ||
	    g_array_index(sites, struct instruction_site, sites->len - 1).index != site.index) {
		g_array_append_val(sites, site);
		builder->place_count++;
	}
	struct place_link link = { location, builder->place_count - 1, builder->subject->group, 0 };
	g_array_append_val(builder->links, link);
}

static GArray *find_pieces(struct builder *builder, const struct subject *subject)
{
	builder->subject = subject;
	builder->pieces = g_array_new(false, false, sizeof(struct code_piece));
	g_array_set_clear_func(builder->pieces, clear_piece);
	g_array_sort_with_data(subject->locations, compare_locations, (void *)builder->profile);
	for (size_t next = 0; next < subject->locations->len;) {
		struct code_piece loaded = { 0 };
		size_t end = load_piece(builder, next, &loaded);
		struct code_piece *piece = keep_piece(builder, &loaded);
		for (; next < end; next++)
			add_site(builder, piece, g_array_index(subject->locations, uint32_t, next));
	}
	return builder->pieces;
}

static void count_branches(const struct query *query, struct table *branches)
{
	table_init(branches, sizeof(struct branch), offsetof(struct branch, taken));
	table_for_each(id, &query->profile->tables[PROFILE_JUMPS]) {
		const struct jump *jump = profile_jump(query->profile, id);
		const struct location *from = profile_location(query->profile, jump->from);
		if (!jump->conditional || query->lacks_call_sites ||
		    !query_keeps_event(query, jump->thread, jump->time))
			continue;
		struct branch key = { .address = from->address, .image = from->image };
		struct branch *branch = table_row(branches, table_intern(branches, &key));
		cost_add(&branch->taken, jump->taken);
	}
}

/* Places were numbered in the order of the sites, so `*cost` moves along with them. */
static void attach_costs(const struct query *query, struct code_piece *piece,
			 const struct place_cost **cost, struct table *branches)
{
	for (size_t i = 0; i < piece->sites->len; i++) {
		struct instruction_site *site =
			&g_array_index(piece->sites, struct instruction_site, i);
		struct branch key = {
			.address = profile_location(query->profile, site->location)->address,
			.image = piece->image,
		};
		const struct branch *branch = table_row(branches, table_find(branches, &key));
		site->cost = (*cost)++;
		site->taken = branch->taken;
		piece->self = metric_combine(query_rule(query), piece->self, site->cost->self);
	}
}

static int compare_pieces(const void *left, const void *right)
{
	const struct code_piece *a = left;
	const struct code_piece *b = right;
	return (a->self < b->self) - (a->self > b->self);
}

struct assembly *assembly_new(const struct annotation *annotation, struct binaries *binaries)
{
	struct assembly *assembly = g_new0(struct assembly, 1);
	assembly->pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autoptr(GArray) links = g_array_new(false, false, sizeof(struct place_link));
	struct builder builder = { annotation->query->profile, binaries, .links = links };
	for (size_t i = 0; i < annotation->subjects->len; i++)
		g_ptr_array_add(assembly->pieces,
				find_pieces(&builder, annotation_subject(annotation, i)));
	assembly->costs = places_measure(annotation->places, links, builder.place_count);

	SCOPED(table) branches;
	count_branches(annotation->query, &branches);
	const struct place_cost *cost = assembly->costs->of;
	for (size_t i = 0; i < assembly->pieces->len; i++) {
		GArray *pieces = assembly->pieces->pdata[i];
		for (size_t j = 0; j < pieces->len; j++)
			attach_costs(annotation->query,
				     &g_array_index(pieces, struct code_piece, j), &cost,
				     &branches);
		g_array_sort(pieces, compare_pieces);
	}
	return assembly;
}

void assembly_free(struct assembly *assembly)
{
	g_ptr_array_unref(assembly->pieces);
	place_costs_free(assembly->costs);
	g_free(assembly);
}

bool assembly_has_addresses(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		if (profile_location(profile, id)->address && !profile_cut_reason(profile, id))
			return true;
	}
	return false;
}
