#include "symbols/data_types.h"

#include <dwarf.h>

#include "symbols/debug_info.h"

#define MAX_DEPTH 64
/* As DWARF numbers them on x86-64. */
#define RESULT_REGISTER 0
#define FRAME_REGISTER 6
#define STACK_REGISTER 7
/* Below the return address lies the caller's frame pointer. */
#define FRAME_POINTER_FROM_CFA (-16)
/* The result of a call is in its variable within this many bytes of code. */
#define RESULT_REACH 8

struct data_types {
	struct debug_info *info;
	GHashTable *globals; /* from an address to a struct data_type; NULL until it is needed */
};

struct data_types *data_types_new(struct image_file *file, const struct debug_search *search,
				  const char *root)
{
	SCOPED(image_file_use) use = image_file_use(file);
	struct debug_info *info = debug_info_new(file, search, root);
	AUTO(image_file) separate = info ? NULL : debug_file_find(search, root, file);
	info = separate ? debug_info_new(separate, search, root) : info;
	return info ? g_memdup2(&(struct data_types){ .info = info }, sizeof(struct data_types))
		    : NULL;
}

void data_types_free(struct data_types *types)
{
	debug_info_free(types->info);
	g_clear_pointer(&types->globals, g_hash_table_unref);
	g_free(types);
}

/* A damaged link to a sibling can lead back. */
static bool go_to_sibling(Dwarf_Die *entry)
{
	const void *before = entry->addr;
	return !dwarf_siblingof(entry, entry) && entry->addr > before;
}

#define for_each_child(child, parent) \
	for (bool more = !dwarf_child(parent, &(child)); more; more = go_to_sibling(&(child)))

static bool is_variable(Dwarf_Die *entry)
{
	return dwarf_tag(entry) == DW_TAG_variable || dwarf_tag(entry) == DW_TAG_formal_parameter;
}

/* The attribute's expression at `pc`, if that is one operation. */
static const Dwarf_Op *operation_at(Dwarf_Die *entry, unsigned name, uint64_t pc,
				    Dwarf_Attribute *attribute)
{
	Dwarf_Op *operations;
	size_t count;
	return dwarf_getlocation_addr(dwarf_attr(entry, name, attribute), pc, &operations, &count,
				      1) == 1 &&
			       count == 1
		       ? operations
		       : NULL;
}

static uint64_t fixed_address(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute, indexed;
	const Dwarf_Op *operation = operation_at(variable, DW_AT_location, 0, &attribute);
	Dwarf_Addr address = operation && operation->atom == DW_OP_addr ? operation->number : 0;
	if (operation &&
	    (operation->atom == DW_OP_addrx || operation->atom == DW_OP_GNU_addr_index) &&
	    !dwarf_getlocation_attr(&attribute, operation, &indexed))
		dwarf_formaddr(&indexed, &address);
	return address;
}

static void index_globals(GHashTable *globals, Dwarf_Die *parent, unsigned depth,
			  const void **furthest)
{
	Dwarf_Die child;
	for_each_child(child, parent) {
		if (child.addr <= *furthest)
			return;
		*furthest = child.addr;
		uint64_t address = dwarf_tag(&child) == DW_TAG_variable ? fixed_address(&child) : 0;
		struct data_type type = address ? data_type_of(&child) : (struct data_type){ 0 };
		if (address)
			g_hash_table_insert(globals, GSIZE_TO_POINTER(address),
					    g_memdup2(&type, sizeof(type)));
		if (depth < MAX_DEPTH)
			index_globals(globals, &child, depth + 1, furthest);
	}
}

struct data_type data_types_of_global(struct data_types *types, uint64_t address)
{
	if (!types->globals) {
		types->globals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		Dwarf_Die unit, split;
		uint8_t kind;
		for (Dwarf_CU *at = NULL; !dwarf_get_units(debug_info_dwarf(types->info), at, &at,
							   NULL, &kind, &unit, &split);) {
			Dwarf_Die *root = kind == DW_UT_skeleton && split.addr ? &split : &unit;
			if (root->addr)
				index_globals(types->globals, root, 0, &(const void *){ NULL });
		}
	}
	const struct data_type *type =
		g_hash_table_lookup(types->globals, GSIZE_TO_POINTER(address));
	return type ? *type : (struct data_type){ 0 };
}

/* The function around `pc` and the scopes in it, outermost first. Returns how many. */
static size_t list_scopes(struct data_types *types, uint64_t pc, Dwarf_Die scopes[MAX_DEPTH])
{
	if (!debug_info_function(types->info, pc, scopes))
		return 0;
	size_t count = 1;
	for (size_t i = 0; i < count && count < MAX_DEPTH; i++) {
		Dwarf_Die child;
		for_each_child(child, &scopes[i]) {
			if (dwarf_tag(&child) != DW_TAG_subprogram && dwarf_haspc(&child, pc) > 0) {
				scopes[count++] = child;
				break;
			}
		}
	}
	return count;
}

static bool find_base(unsigned number, uint64_t sp, uint64_t cfa, uint64_t *base)
{
	*base = number == STACK_REGISTER ? sp : cfa + FRAME_POINTER_FROM_CFA;
	return number == STACK_REGISTER || number == FRAME_REGISTER;
}

static bool find_start(Dwarf_Die *function, Dwarf_Die *variable, uint64_t pc, uint64_t sp,
		       uint64_t cfa, uint64_t *start)
{
	Dwarf_Attribute attribute;
	const Dwarf_Op *place = operation_at(variable, DW_AT_location, pc, &attribute);
	const Dwarf_Op *frame = operation_at(function, DW_AT_frame_base, pc, &attribute);
	if (!place)
		return false;
	uint64_t base = cfa;
	bool is_known = place->atom != DW_OP_fbreg
				? find_base(place->atom - DW_OP_breg0, sp, cfa, &base)
				: frame && (frame->atom == DW_OP_call_frame_cfa ||
					    find_base(frame->atom - DW_OP_reg0, sp, cfa, &base));
	*start = base + place->number;
	return is_known;
}

bool data_types_find_local(struct data_types *types, uint64_t pc, uint64_t sp, uint64_t cfa,
			   uint64_t address, struct local_variable *found)
{
	Dwarf_Die scopes[MAX_DEPTH], child;
	for (size_t i = 0, count = list_scopes(types, pc, scopes); i < count; i++) {
		for_each_child(child, &scopes[i]) {
			if (!is_variable(&child) ||
			    !find_start(scopes, &child, pc, sp, cfa, &found->start))
				continue;
			found->name = dwarf_diename(&child);
			found->type = data_type_of(&child);
			found->size = data_type_size(found->type);
			if (found->name && address - found->start < found->size)
				return true;
		}
	}
	return false;
}

/* The one type that some evidence points to. */
struct vote {
	struct data_type type;
	bool is_split;
};

static void vote_for(struct vote *vote, struct data_type type, uint64_t block_size)
{
	uint64_t size = data_type_size(type);
	if (!size || size > block_size)
		return;
	Dwarf_Die known, bare;
	vote->is_split |= vote->type.entry.addr && !dwarf_peel_type(&vote->type.entry, &known) &&
			  !dwarf_peel_type(&type.entry, &bare) && known.addr != bare.addr;
	type.count = block_size % size || size == block_size ? 0 : block_size / size;
	vote->type = type;
}

static bool receives_result(Dwarf_Die *variable, uint64_t returns_to)
{
	Dwarf_Attribute attribute;
	for (uint64_t pc = returns_to; pc < returns_to + RESULT_REACH; pc++) {
		const Dwarf_Op *place = operation_at(variable, DW_AT_location, pc, &attribute);
		if (place)
			return place->atom == DW_OP_reg0 + RESULT_REGISTER;
	}
	return false;
}

/* From the surest to the least. */
enum evidence {
	BY_ALLOCATOR, /* of C++, whose template says what it makes */
	BY_REGISTER,
	BY_LINE, /* the pointer is declared where the block is allocated */
	BY_SIZE, /* the only pointer in sight to a struct of just that size */
	EVIDENCE_COUNT
};

struct block_search {
	uint64_t returns_to, size;
	int line; /* in the function at hand */
	struct vote votes[EVIDENCE_COUNT];
};

static void consider_variables(struct block_search *search, Dwarf_Die *scope)
{
	Dwarf_Die child;
	for_each_child(child, scope) {
		if (!is_variable(&child))
			continue;
		struct data_type target = data_type_target(data_type_of(&child));
		int line;
		if (receives_result(&child, search->returns_to))
			vote_for(&search->votes[BY_REGISTER], target, search->size);
		if (dwarf_tag(&child) == DW_TAG_variable && !dwarf_decl_line(&child, &line) &&
		    line == search->line)
			vote_for(&search->votes[BY_LINE], target, search->size);
		if (data_type_has_members(target) && data_type_size(target) == search->size)
			vote_for(&search->votes[BY_SIZE], target, search->size);
	}
}

static struct data_type made_by(Dwarf_Die *function)
{
	const char *name = dwarf_diename(function) ?: "";
	if (g_str_equal(name, "allocate"))
		return data_type_target(data_type_of(function));
	Dwarf_Attribute attribute;
	Dwarf_Die origin = *function, child;
	dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin);
	for_each_child(child, &origin) {
		if (g_str_has_prefix(name, "make_unique<") &&
		    dwarf_tag(&child) == DW_TAG_template_type_parameter)
			return data_type_of(&child);
	}
	return (struct data_type){ 0 };
}

static int line_of_call(Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	return dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ? 0
											: (int)line;
}

struct data_type data_types_of_block(struct data_types *types, uint64_t returns_to, uint64_t size,
				     bool *is_passed_on)
{
	Dwarf_Die scopes[MAX_DEPTH], unit;
	size_t count = list_scopes(types, returns_to - 1, scopes);
	if (!count)
		return (struct data_type){ 0 };
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct source_frame));
	debug_info_find(types->info, returns_to - 1, frames);
	struct block_search search = {
		.returns_to = returns_to,
		.size = size,
		.line = (int)g_array_index(frames, struct source_frame, frames->len - 1).line
	};
	for (Dwarf_Die *scope = scopes + count; scope-- > scopes;) {
		consider_variables(&search, scope);
		if (dwarf_tag(scope) != DW_TAG_lexical_block)
			vote_for(&search.votes[BY_ALLOCATOR], made_by(scope), size);
		if (dwarf_tag(scope) == DW_TAG_inlined_subroutine)
			search.line = line_of_call(scope);
	}
	if (dwarf_diecu(scopes, &unit, NULL, NULL))
		consider_variables(&search, &unit);
	Dwarf_Die result = data_type_of(scopes).entry;
	*is_passed_on = result.addr && !dwarf_peel_type(&result, &result) &&
			dwarf_tag(&result) == DW_TAG_pointer_type &&
			!dwarf_hasattr(&result, DW_AT_type);
	for (const struct vote *vote = search.votes; vote < search.votes + EVIDENCE_COUNT; vote++) {
		if (vote->type.entry.addr && !vote->is_split)
			return vote->type;
	}
	return (struct data_type){ 0 };
}
