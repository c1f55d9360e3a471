/* The inline code for a hit in a first-level cache; see caches.h. All else goes to a routine. */
#include "injected/translator/caches.h"
#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"

#define SLOT_SHIFT 4
/* Setting its low bits takes no more than clearing them, and comes with making it negative. */
#define SLOT_BIAS ((int)sizeof(struct cache_slot) - 1)

_Static_assert(sizeof(struct cache_slot) == 1 << SLOT_SHIFT, "a shift gives a slot's offset");

/* An access, and where its misses count. */
struct site {
	enum event event;
	uint32_t counter;
	unsigned size;
};

static uint64_t line_size_of(enum cache_level level)
{
	return recorder.settings.caches[level].line_size;
}

static struct site add_site(const struct probing *probing, enum event event, unsigned size)
{
	return (struct site){ event, probes_counter(probing, event), size };
}

/* With the address in r9. */
static void emit_miss(const struct site *site)
{
	probes_call(ROUTINE_FETCH_MISS + (site->event - EVENT_FETCH_MISSES) / 2,
		    site->counter / sizeof(int64_t) << SITE_SIZE_BITS | (site->size - 1));
}

static void emit_tick(void)
{
	EMIT(0x49, 0xff, 0xc3); /* inc %r11 */
}

static void emit_known_line(enum cache_level level, uint64_t line, uint64_t address,
			    const struct site *site)
{
	uint32_t slot = caches_table_place(level) + line / line_size_of(level) %
							    caches_slot_count(level) *
							    sizeof(struct cache_slot);
	emit_load_address(R9, line);
	emit_on_area(0x39, R9, slot); /* cmp %r9, %gs:slot */
	emit_conditional_jump(IF_NOT_EQUAL, code_cache.other_at);
	emit_tick();
	emit_store(R11, slot + offsetof(struct cache_slot, used_at));

	code_cache_switch_half();
	emit_address(R9, R9, NO_REGISTER, 1, (int32_t)(address - line));
	emit_miss(site);
	emit_jump(code_cache.other_at);
	code_cache_switch_half();
}

/* Lines of one set have the same place, so the next one puts a line out. */
static size_t place_among_fetched(uint64_t line)
{
	const struct cache_geometry *cache = &recorder.settings.caches[CACHE_I1];
	return line % (cache->size / cache->ways) / cache->line_size % KNOWN_LINES;
}

static bool was_fetched(const struct probing *probing, uint64_t address)
{
	uint64_t line = address & -line_size_of(CACHE_I1);
	return probing->fetched[place_among_fetched(line)] == line;
}

bool probes_fetch_is_new(const struct probing *probing, uint64_t address, unsigned size)
{
	for (uint64_t at = address; at < address + size; at += CACHE_MIN_LINE_SIZE) {
		if (!was_fetched(probing, at))
			return true;
	}
	return !was_fetched(probing, address + size - 1);
}

void probes_fetch(struct probing *probing, uint64_t address, unsigned size)
{
	if (!probes_fetch_is_new(probing, address, size))
		return;
	struct site site = add_site(probing, EVENT_FETCH_MISSES, size);
	uint64_t line_size = line_size_of(CACHE_I1);
	for (uint64_t line = address & -line_size; line < address + size; line += line_size) {
		if (!was_fetched(probing, line))
			emit_known_line(CACHE_I1, line, address, &site);
		probing->fetched[place_among_fetched(line)] = line;
	}
}

/* With the address in r9. One comparison finds another line, and an access past this one's end. */
static void emit_hit(unsigned size)
{
	uint64_t line_size = line_size_of(CACHE_D1);
	emit_move(R9, R10);
	EMIT(0x49, 0xc1, 0xea, __builtin_ctzl(line_size) - SLOT_SHIFT); /* shr $n, %r10 */
	EMIT(0x49, 0x81, 0xca);						/* or $table+15, %r10 */
	emit_u32(caches_table_place(CACHE_D1) + SLOT_BIAS);
	EMIT(0x65, 0x4d, 0x2b, 0x4a, -SLOT_BIAS); /* sub %gs:line(%r10), %r9 */
	if (line_size - size <= INT8_MAX) {
		EMIT(0x49, 0x83, 0xf9, line_size - size); /* cmp $room, %r9 */
	} else {
		EMIT(0x49, 0x81, 0xf9);
		emit_u32(line_size - size);
	}
	emit_conditional_jump(IF_ABOVE, code_cache.other_at);
	emit_tick();
	EMIT(0x65, 0x4d, 0x89, 0x5a, 8 - SLOT_BIAS); /* mov %r11, %gs:used_at(%r10) */
}

/* With the address in r9. */
static void emit_lookup(const struct site *site)
{
	if (site->size > line_size_of(CACHE_D1)) {
		emit_miss(site);
		return;
	}
	emit_hit(site->size);
	code_cache_switch_half();
	EMIT(0x65, 0x4d, 0x03, 0x4a, -SLOT_BIAS); /* add %gs:line(%r10), %r9 */
	emit_miss(site);
	emit_jump(code_cache.other_at);
	code_cache_switch_half();
}

/* The register that has the program's value of `wanted`, which may be `spare`. */
static unsigned fetch_register(unsigned wanted, enum cpu_register spare)
{
	if (wanted < R9 || wanted > R11)
		return wanted;
	emit_load(spare, borrowed_place(wanted));
	return spare;
}

static void emit_fixed_access(const struct access *access, const struct site *site)
{
	uint64_t address = access->displacement;
	uint64_t line = address & -line_size_of(CACHE_D1);
	if (address + site->size - line <= line_size_of(CACHE_D1)) {
		emit_known_line(CACHE_D1, line, address, site);
	} else {
		emit_load_address(R9, address);
		emit_miss(site);
	}
}

static bool has_no_registers(const struct access *access)
{
	return access->base == NO_REGISTER && access->index == NO_REGISTER;
}

void probes_load_address(const struct probing *probing, size_t index_of_access)
{
	const struct effects *effects = &probing->draft->effects[probing->index];
	const struct access *access = &effects->accesses[index_of_access];
	if (has_no_registers(access)) {
		emit_load_constant(R9, access->displacement);
	} else {
		unsigned base = fetch_register(access->base, R9);
		unsigned index = fetch_register(access->index, R10);
		emit_address(R9, base, index, access->scale, (int32_t)access->displacement);
	}
	if (probing->draft->instructions[probing->index].has_short_addresses && access->base != RSP)
		EMIT(0x45, 0x89, 0xc9); /* mov %r9d, %r9d */
	if (effects->accesses_in_fs >> index_of_access & 1)
		emit_on_area(0x03, R9, AREA_FS_BASE); /* add %gs:fs_base, %r9 */
}

static void emit_store_vector(unsigned vector, bool is_avx512, uint32_t place)
{
	if (is_avx512) /* vmovdqu32 %zmm, %gs:place */
		EMIT(0x65, 0x62, 0xf1 ^ (vector & 8) << 4 ^ (vector & 16), 0x7e, 0x48, 0x7f);
	else /* vmovdqu %ymm, %gs:place */
		EMIT(0x65, 0xc5, 0xfe ^ (vector & 8) << 4, 0x7f);
	EMIT((vector & 7) << 3 | 0x04, 0x25);
	emit_u32(place);
}

/* Each lane that the mask selects is an access of its own. */
static void emit_lanes(const struct probing *probing, const struct effects *effects,
		       const struct site *site)
{
	const struct lanes *lanes = &effects->lanes;
	const struct access *access = effects->accesses;
	emit_store_vector(access->index, lanes->is_avx512, AREA_INDICES);
	if (lanes->is_avx512) {
		EMIT(0x65, 0xc5, 0xf8, 0x91, lanes->mask << 3 | 0x04,
		     0x25); /* kmovw %k, %gs:mask */
		emit_u32(AREA_MASK);
	} else {
		emit_store_vector(lanes->mask, false, AREA_MASK);
	}
	uint32_t counter = probes_counter(probing, EVENT_READS);
	for (unsigned lane = 0; lane < lanes->count; lane++) {
		unsigned bit = lanes->is_avx512 ? lane : (lane + 1) * 8 * access->size - 1;
		emit_on_area(0xf6, 0, AREA_MASK + bit / 8); /* testb $bit, %gs:mask */
		EMIT(1 << bit % 8, 0x74, 0);		    /* jz 1f */
		uint8_t *selected = code_cache.at;
		emit_on_area(0xff, 0, counter + access->is_write * sizeof(int64_t)); /* incq */
		emit_on_area(0xff, 0, AREA_EVENTS + access->is_write * sizeof(int64_t));
		emit_on_area(lanes->index_size == 4 ? 0x63 : 0x8b, R10,
			     AREA_INDICES + lane * lanes->index_size); /* movslq or mov */
		emit_address(R9, fetch_register(access->base, R9), R10, access->scale,
			     (int32_t)access->displacement);
		emit_lookup(site);
		selected[-1] = code_cache.at - selected; /* 1: */
	}
}

static enum event event_of(bool is_write)
{
	return is_write ? EVENT_WRITE_MISSES : EVENT_READ_MISSES;
}

static void emit_end_of_row(const struct probing *probing)
{
	const struct access_row *row = &probing->row;
	const struct row_member *last = &row->members[row->count - 1];
	probes_load_address(probing, 0);
	emit_hit(last->size);
	code_cache_switch_half();
	for (const struct row_member *each = row->members + 1; each <= last; each++) {
		probes_load_address(probing, 0);
		if (each != last)
			emit_address(R9, R9, NO_REGISTER, 1, each->offset - last->offset);
		emit_miss(&(struct site){ .event = event_of(each->is_write),
					  .counter = each->counter,
					  .size = each->size });
	}
	emit_jump(code_cache.other_at);
	code_cache_switch_half();
}

static void pass_member(struct probing *probing)
{
	struct access_row *row = &probing->row;
	struct row_member *each = &row->members[row->passed++];
	each->counter = probes_counter(probing, event_of(each->is_write));
	if (row->passed < row->count)
		return;
	emit_end_of_row(probing);
	row->count = 0;
}

bool probes_access_is_looked_up(const struct probing *probing)
{
	return probing->draft->effects[probing->index].access_count &&
	       (!probing->row.count || probing->row.passed + 1 == probing->row.count);
}

void probes_access(struct probing *probing)
{
	const struct effects *effects = &probing->draft->effects[probing->index];
	if (!effects->access_count)
		return;
	if (probing->row.count) {
		pass_member(probing);
		return;
	}
	for (size_t i = 0; i < effects->access_count; i++) {
		const struct access *access = &effects->accesses[i];
		struct site site = add_site(probing, event_of(access->is_write), access->size);
		if (effects->lanes.count) {
			emit_lanes(probing, effects, &site);
		} else if (has_no_registers(access) && !(effects->accesses_in_fs >> i & 1)) {
			emit_fixed_access(access, &site);
		} else {
			probes_load_address(probing, i);
			emit_lookup(&site);
		}
	}
	access_row_plan(&probing->row, probing->draft, probing->index, probing->trace->count);
}
