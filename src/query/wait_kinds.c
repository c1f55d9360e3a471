#include "query/wait_kinds.h"

#include "text/function_name.h"

#define MAX_JUDGED_DEPTH 64

/* These see a name without its return type, parameters and template arguments. */
static const char lock_names[] =
	"((^|[_.:>]|rd|wr|rw|timed|clock|spin|try)lock|Lock)"
	"(\\d*|_shared|_contended|_slow|_exclusive_slow|_shared_slow|Slow|Interruptibly|_wait\\w*)$|"
	"Lock(Acquire|Wait)|acquire_lock|[_.:]lock[_.]acquire|"
	"ObjectMonitor::[Ee]nter|::rwlock::.*_contended$";
/* Ways to wait for work or for an event that are themselves made of a lock. */
static const char condition_names[] =
	"^(Condition\\.wait|Thread\\.(join|_wait_for_tstate_lock)|wait|join|_wait_for_tstate_lock|_worker|_shutdown)$|SimpleQueue|(?i:barrier)|"
	"atomic_wait|ConditionObject";

static const char semaphore_names[] = "sem_(timed|clock)?wait";

/* Of several on one stack, the later here holds. */
enum verdict {
	VERDICT_UNREAD,
	VERDICT_NONE,
	VERDICT_SEMAPHORE,
	VERDICT_LOCK,
	VERDICT_CONDITION,
};

struct wait_kinds {
	const struct profile *profile;
	const struct origins *origins;
	GRegex *locks;
	GRegex *conditions;
	GRegex *semaphores;
	uint8_t *of_functions; /* enum verdict, as is the next */
	uint8_t *of_stacks;
	uint8_t *of_labels; /* enum wait_kind */
};

static enum wait_kind kind_of_labels(const struct profile *profile, uint32_t labels)
{
	const char *name = profile_find_label(profile, labels, WAIT_KIND_LABEL);
	for (enum wait_kind kind = 0; name && kind < WAIT_KIND_COUNT; kind++) {
		if (g_str_equal(name, wait_kind_names[kind]))
			return kind;
	}
	return WAIT_OTHER;
}

struct wait_kinds *wait_kinds_new(const struct profile *profile, const struct origins *origins)
{
	struct wait_kinds *kinds = g_new(struct wait_kinds, 1);
	*kinds = (struct wait_kinds){
		.profile = profile,
		.origins = origins,
		.locks = g_regex_new(lock_names, G_REGEX_RAW, 0, NULL),
		.conditions = g_regex_new(condition_names, G_REGEX_RAW, 0, NULL),
		.semaphores = g_regex_new(semaphore_names, G_REGEX_RAW, 0, NULL),
		.of_functions = g_new0(uint8_t, profile_count(profile, PROFILE_FUNCTIONS)),
		.of_stacks = g_new0(uint8_t, profile_count(profile, PROFILE_STACKS)),
		.of_labels = g_new(uint8_t, profile_count(profile, PROFILE_LABELS)),
	};
	memset(kinds->of_labels, WAIT_KIND_COUNT, profile_count(profile, PROFILE_LABELS));
	return kinds;
}

void wait_kinds_free(struct wait_kinds *kinds)
{
	g_regex_unref(kinds->locks);
	g_regex_unref(kinds->conditions);
	g_regex_unref(kinds->semaphores);
	g_free(kinds->of_functions);
	g_free(kinds->of_stacks);
	g_free(kinds->of_labels);
	g_free(kinds);
}

static enum verdict judge_function(struct wait_kinds *kinds, uint32_t id)
{
	if (kinds->of_functions[id])
		return kinds->of_functions[id];
	const struct function *function = profile_function(kinds->profile, id);
	g_autofree char *name = name_shortest(function->name);
	enum verdict verdict = VERDICT_NONE;
	if (profile_image(kinds->profile, function->image)->kind == IMAGE_KERNEL)
		verdict = VERDICT_NONE;
	else if (g_regex_match(kinds->conditions, name, 0, NULL))
		verdict = VERDICT_CONDITION;
	else if (g_regex_match(kinds->locks, name, 0, NULL))
		verdict = VERDICT_LOCK;
	else if (g_regex_match(kinds->semaphores, name, 0, NULL))
		verdict = VERDICT_SEMAPHORE;
	return kinds->of_functions[id] = verdict;
}

/* How far the walk up a stack has come. */
struct judgement {
	enum verdict verdict;
	bool is_past_waiting; /* the frames so far include one that is the program's own business */
	bool is_final;
};

/* Python's locks are semaphores, and its conditions and joins are made of its locks. */
static void judge_script(struct judgement *judgement, enum verdict own)
{
	if (own == VERDICT_CONDITION)
		judgement->verdict = own;
	else if (judgement->verdict == VERDICT_SEMAPHORE && !judgement->is_past_waiting)
		judgement->verdict = VERDICT_LOCK;
	judgement->is_final = true;
}

static void judge_frame(struct wait_kinds *kinds, struct judgement *judgement, uint32_t id)
{
	const struct function *function = profile_function(kinds->profile, id);
	if (g_str_equal(function->name, PROFILE_GIL_NAME)) {
		*judgement = (struct judgement){ .verdict = VERDICT_LOCK, .is_final = true };
	} else if (profile_image(kinds->profile, function->image)->kind == IMAGE_SCRIPT) {
		judge_script(judgement, judge_function(kinds, id));
	} else {
		judgement->is_past_waiting |= origins_is_plain(kinds->origins, id);
		if (!judgement->is_past_waiting)
			judgement->verdict = MAX(judgement->verdict, judge_function(kinds, id));
	}
}

static enum verdict judge_stack(struct wait_kinds *kinds, uint32_t stack)
{
	const struct profile *profile = kinds->profile;
	struct judgement judgement = { .verdict = VERDICT_NONE };
	for (size_t depth = 0; stack && depth < MAX_JUDGED_DEPTH; depth++) {
		const struct stack *node = profile_stack(profile, stack);
		for (uint32_t id = profile_location(profile, node->location)->frame;
		     id && !judgement.is_final; id = profile_frame(profile, id)->caller)
			judge_frame(kinds, &judgement, profile_frame(profile, id)->function);
		stack = node->parent;
	}
	return judgement.verdict;
}

enum wait_kind wait_kinds_find(struct wait_kinds *kinds, uint32_t stack, uint32_t labels)
{
	if (kinds->of_labels[labels] == WAIT_KIND_COUNT)
		kinds->of_labels[labels] = kind_of_labels(kinds->profile, labels);
	enum wait_kind kind = kinds->of_labels[labels];
	if (kind != WAIT_LOCK && kind != WAIT_THREAD && kind != WAIT_POLL && kind != WAIT_OTHER)
		return kind;
	if (!kinds->of_stacks[stack])
		kinds->of_stacks[stack] = judge_stack(kinds, stack);
	if (kinds->of_stacks[stack] == VERDICT_LOCK)
		return WAIT_LOCK;
	if (kinds->of_stacks[stack] == VERDICT_CONDITION)
		return WAIT_THREAD;
	return kind == WAIT_POLL ? WAIT_NETWORK : kind;
}
