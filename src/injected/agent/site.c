#include "injected/agent/site.h"

#include <string.h>

#include "injected/agent/code_map.h"
#include "injected/agent/host.h"
#include "injected/shared/member.h"

/* process.sites has a site_step under a return address, and a struct site under these tags. */
#define RETURN_TAG (UINT64_C(1) << 62)
#define INSTRUCTION_TAG (UINT64_C(1) << 61)
#define GENERATED_TAG (UINT64_C(1) << 60) /* in process.interned, in place of a file */
#define FDE_TAG (UINT64_C(1) << 59) /* in process.sites: what a search without an index found */
#define FILE_SHIFT 40

static const struct site nowhere;

static struct cfi_section section_from(uint64_t start, uint64_t end)
{
	return (struct cfi_section){ (const uint8_t *)start, end - start, .address = start };
}

/* With the lock held. Static programs have no index, and the recorder gives most of their rules. */
static bool search_fde(uint64_t address, const struct cfi_section *eh_frame, struct fde *fde)
{
	uint64_t offset = key_map_find(&process.sites, address | FDE_TAG);
	if (offset)
		return cfi_parse_fde(eh_frame, offset, fde);
	for (uint64_t after = 0; cfi_next_fde(eh_frame, &after, &offset, fde);) {
		if (fde->start <= address && address < fde->end) {
			key_map_set(&process.sites, address | FDE_TAG, offset);
			return true;
		}
	}
	return false;
}

static bool find_fde(uint64_t address, bool may_search, struct cfi_section *eh_frame,
		     struct fde *fde)
{
	struct unwind_tables tables;
	if (!host_find_tables(address, &tables))
		return false;
	struct cfi_section first = *eh_frame = section_from(tables.start, tables.end);
	if (!tables.is_indexed)
		return may_search && search_fde(address, eh_frame, fde);
	struct cfi_index index;
	if (!cfi_index_open(&first, &index) || index.eh_frame_address >= tables.end ||
	    (index.eh_frame_address < tables.start && !system_can_read(index.eh_frame_address)))
		return false;
	*eh_frame = section_from(index.eh_frame_address, tables.end);
	return cfi_index_find(&index, eh_frame, address, fde);
}

enum unwind_status site_step_full(uint64_t address, struct registers *registers,
				  struct memory_view *memory)
{
	struct cfi_section eh_frame;
	struct fde fde;
	if (!AGENT_IS_PRELOADED)
		process_lock();
	bool has_fde = find_fde(address, true, &eh_frame, &fde);
	if (!AGENT_IS_PRELOADED)
		process_unlock();
	if (!has_fde)
		return UNWIND_MALFORMED;
	return unwind_step_full(&fde, address, registers, memory);
}

/* Where the vDSO has a table for the return from a signal, that leaves out most registers. */
static bool is_doubtful(const struct fde *fde, const struct unwind_rule *rule, uint64_t pc,
			bool is_return)
{
	uint8_t before[CODE_PROLOGUE_MAX_SIZE + 1];
	size_t size = is_return ? 0 : unwind_rule_lookback(fde, pc);
	return fde->is_signal_frame || (size && site_read_code(pc - size, before, size) &&
					unwind_rule_is_stale(fde, pc, rule, before));
}

static void find_rule(struct site *site, uint64_t pc, bool is_return, bool must_ask)
{
	struct cfi_section eh_frame;
	struct fde fde;
	bool has_fde = find_fde(pc - is_return, false, &eh_frame, &fde);
	site->rule = has_fde ? unwind_rule_at(&fde, pc - is_return) : UNWIND_FRAME_POINTER_RULE;
	site->flags = !has_fde ? FRAME_GUESSED : fde.is_signal_frame ? FRAME_OF_SIGNAL : 0;
	if (has_fde && fde.end != pc && !must_ask && !is_doubtful(&fde, &site->rule, pc, is_return))
		return;
	site->flags |= has_fde && fde.end == pc ? FRAME_LAST_CALL : 0;
	/* The recorder also reads .debug_frame, follows instructions, and knows where stacks begin.
	 */
	struct link_reply reply;
	if (!site->id ||
	    !member_ask(&(struct question){ REQUEST_RULE, .words = { site->id } }, &reply))
		return;
	struct agent_rule found;
	memcpy(&found, reply.words, sizeof(found));
	if (found.rule.kind != RULE_NONE &&
	    (found.rule.kind != RULE_FULL || find_fde(pc - is_return, true, &eh_frame, &fde))) {
		site->rule = found.rule;
		site->flags = found.frame_flags;
		site->method_slot = found.method_slot;
	}
}

bool site_read_code(uint64_t address, uint8_t *bytes, size_t size)
{
	uint64_t last_page = page_start(address + size - 1);
	if (!system_can_read(address & -WORD_SIZE) ||
	    (page_start(address) != last_page && !system_can_read(last_page)))
		return false;
	memcpy(bytes, (const void *)address, size);
	return true;
}

bool site_may_follow_call(uint64_t pc)
{
	uint8_t before[CODE_CALL_MAX_SIZE];
	return !site_read_code(pc - sizeof(before), before, sizeof(before)) ||
	       code_ends_in_call(before);
}

static const struct site *intern_site(uint64_t pc, bool is_return, uint64_t tag)
{
	struct code_place place;
	if (!code_map_find(pc - is_return, is_return, &place))
		return &nowhere;
	uint64_t offset = place.offset + is_return;
	uint64_t key = tag | (place.file ? (uint64_t)place.file << FILE_SHIFT | offset
					 : offset | GENERATED_TAG);
	struct site *site = (struct site *)key_map_find(&process.interned, key);
	if (site || !(site = process_allocate(sizeof(*site))))
		return site ?: &nowhere;
	struct agent_site_record record = { .offset = offset, place.file, is_return };
	site->id = process_log(RECORD_SITE, &record, sizeof(record), NULL);
	find_rule(site, pc, is_return, place.starts_coroutines);
	/* Generated code changes, so what it holds now proves nothing. */
	if (is_return && (!place.file || site_may_follow_call(pc)))
		site->flags |= FRAME_FOLLOWS_CALL;
	key_map_set(&process.interned, key, (uint64_t)site);
	return site;
}

const struct site *site_at(uint64_t pc, bool is_return)
{
	if (pc < MIN_PAGE_SIZE || pc > SITE_MAX_ADDRESS)
		return NULL;
	uint64_t tag = is_return ? RETURN_TAG : INSTRUCTION_TAG;
	const struct site *site = (const struct site *)key_map_find(&process.sites, pc | tag);
	if (!site) {
		process_lock();
		site = intern_site(pc, is_return, tag);
		if (site != &nowhere)
			key_map_set(&process.sites, pc | tag, (uint64_t)site);
		process_unlock();
	}
	return site == &nowhere ? NULL : site;
}

static union site_step step_of(const struct site *site)
{
	const struct unwind_rule *rule = &site->rule;
	union site_step step = { .site = site->id, .kind = STEP_OTHER };
	if (site->id && rule->kind == RULE_ENTRY)
		step.kind = STEP_ENTRY;
	if (site->id && !(site->flags & FRAME_GENERATED) && rule->kind == RULE_PLAIN &&
	    !(rule->cfa_offset % WORD_SIZE) &&
	    (rule->cfa_register == REGISTER_SP || rule->cfa_register == REGISTER_FP) &&
	    site_step_pack(&step, rule))
		step.kind = rule->cfa_register == REGISTER_SP ? STEP_FROM_SP : STEP_FROM_FP;
	return step;
}

union site_step site_step_slowly(uint64_t return_address)
{
	const struct site *site = site_at(return_address, true);
	if (!site)
		return (union site_step){ .kind = STEP_OTHER };
	union site_step step = step_of(site);
	process_lock();
	key_map_set(&process.sites, return_address, step.word);
	process_unlock();
	return step;
}

void site_forget(struct address_range range)
{
	if (process.sites.count)
		key_map_forget(&process.sites, SITE_MAX_ADDRESS, range.start, range.end);
}

static void remove_key(struct key_map *map, uint64_t key)
{
	if (key_map_find(map, key))
		key_map_set(map, key, 0);
}

void site_forget_generated(uint64_t pc)
{
	remove_key(&process.sites, pc);
	remove_key(&process.sites, pc | RETURN_TAG);
	remove_key(&process.sites, pc | INSTRUCTION_TAG);
	remove_key(&process.interned, pc | GENERATED_TAG | RETURN_TAG);
	remove_key(&process.interned, pc | GENERATED_TAG | INSTRUCTION_TAG);
}
