#include "injected/translator/hot_paths.h"

#include "injected/translator/probes.h"
#include "injected/translator/recorder.h"

#define MAX_LENGTH 240
/* Shares of the runs that start a path, or that enter a callee. */
#define CERTAIN 1024
#define NEARLY_CERTAIN (CERTAIN - CERTAIN / 32)
#define MIN_SHARE (CERTAIN / 4)
#define MIN_SHARE_IN_CALLEE (CERTAIN / 2)
/* For a trace that a hot one leads to. */
#define MIN_RUNS (HOT_RUNS / 4)
#define MAX_WAITING 64
#define MAX_UNROLLED_LENGTH 80
#define MIN_SHARE_UNROLLED (CERTAIN / 3)

/* The most used way out of a trace. */
struct choice {
	const struct exit *exit;
	const struct link *link; /* NULL for an exit that is never linked */
	int64_t runs, all_runs;
	bool may_call; /* by any of its exits */
};

struct planned {
	struct trace *original;
	struct choice choice;
	enum passage passage;
};

struct plan {
	const struct thread_state *thread;
	struct planned pieces[PATH_MAX_PIECES];
	size_t count;
	unsigned length;
	int64_t share; /* of the runs that come this far */
	unsigned laps; /* of a loop, that lie before the piece at `lap_start` */
	size_t lap_start;
	int64_t first_lap_share;
};

/* A trace that may be due for a path. */
struct waiting {
	struct trace *trace;
	struct exit *continuation; /* whose stub is to come just before that; or NULL */
};

/* With the lock. */
static struct draft drafts[PATH_MAX_PIECES];
static struct waiting waiting[MAX_WAITING];
static size_t waiting_count;

bool hot_paths_may_start_at(const struct trace *trace)
{
	return trace->may_be_copied && !trace->hot;
}

static void add_waiting(struct trace *trace, struct exit *continuation)
{
	if (trace && waiting_count < MAX_WAITING)
		waiting[waiting_count++] = (struct waiting){ trace, continuation };
}

static bool mostly_recurs(const struct thread_state *thread, const struct link *link)
{
	return link_has_two_parts(link) &&
	       *thread_counter(thread, link->counter) <
		       *thread_counter(thread, link->counter + arc_recursive_part());
}

static int64_t runs_of_link(const struct thread_state *thread, const struct link *link)
{
	int64_t runs = *thread_counter(thread, link->runs);
	return !link_has_two_parts(link)
		       ? runs
		       : runs + *thread_counter(thread, link->counter + arc_recursive_part());
}

static void weigh(struct choice *choice, const struct exit *exit, const struct link *link,
		  int64_t runs)
{
	choice->all_runs += runs;
	choice->may_call |= link && link->kind != LINK_PLAIN;
	if (runs <= choice->runs)
		return;
	choice->exit = exit;
	choice->link = link;
	choice->runs = runs;
}

static struct choice choose(const struct thread_state *thread, const struct trace *trace)
{
	struct choice choice = { 0 };
	for (const struct exit *exit = arena_pointer(trace->last_exit); exit;
	     exit = arena_pointer(exit->previous)) {
		if (exit->counter)
			weigh(&choice, exit, NULL, *thread_counter(thread, exit->counter));
		for (const struct link *link = arena_pointer(exit->links); link;
		     link = arena_pointer(link->next_of_exit))
			weigh(&choice, exit, link, runs_of_link(thread, link));
	}
	return choice;
}

static struct planned *last_of(struct plan *plan)
{
	return &plan->pieces[plan->count - 1];
}

static const struct instruction *last_instruction(struct plan *plan)
{
	return &drafts[plan->count - 1].instructions[last_of(plan)->choice.exit->executed - 1];
}

static bool add_piece(struct plan *plan, struct trace *trace)
{
	if (!trace || !trace->may_be_copied || !trace->is_valid || plan->count == PATH_MAX_PIECES)
		return false;
	struct choice choice = choose(plan->thread, trace);
	if (!choice.exit ||
	    plan->length + choice.exit->executed + choice.exit->extra > MAX_LENGTH ||
	    !trace_decode_again(trace, &drafts[plan->count]))
		return false;
	plan->pieces[plan->count++] = (struct planned){ trace, choice, PASSAGE_NONE };
	plan->length += choice.exit->executed + choice.exit->extra;
	plan->share = plan->share * choice.runs / choice.all_runs;
	return true;
}

static bool has_piece(const struct plan *plan, size_t first, const struct trace *trace)
{
	for (size_t i = first; i < plan->count; i++) {
		if (plan->pieces[i].original == trace)
			return true;
	}
	return false;
}

/* Where the last piece goes within its function, if a path can follow it there. */
static struct trace *next_in_function(struct plan *plan)
{
	const struct choice *choice = &last_of(plan)->choice;
	if (!choice->link || choice->link->kind != LINK_PLAIN || !choice->link->has_stub ||
	    choice->exit->is_indirect)
		return NULL;
	enum instruction_kind kind = last_instruction(plan)->kind;
	return kind != COUNTED_BRANCH && kind <= JUMP ? arena_pointer(choice->link->target) : NULL;
}

static bool has_known_cost(struct plan *plan)
{
	const struct planned *piece = last_of(plan);
	for (size_t i = 0; i < piece->choice.exit->executed; i++) {
		if (drafts[plan->count - 1].instructions[i].kind == REPEATS)
			return false;
	}
	return !piece->choice.may_call;
}

static bool add_callee(struct plan *plan, struct trace *trace)
{
	size_t first = plan->count;
	plan->share = CERTAIN;
	for (; trace && !has_piece(plan, first, trace); trace = next_in_function(plan)) {
		if (!add_piece(plan, trace) || plan->share < MIN_SHARE_IN_CALLEE ||
		    !has_known_cost(plan))
			return false;
		const struct exit *exit = last_of(plan)->choice.exit;
		last_of(plan)->passage = exit->kind == EXIT_RETURN ? PASSAGE_RETURN : PASSAGE_JUMP;
		if (exit->kind == EXIT_RETURN)
			return !exit->popped;
	}
	return false;
}

/* Adds the callee of the last piece and the trace that it returns to, or else nothing. */
static bool add_call(struct plan *plan)
{
	struct planned *caller = last_of(plan);
	const struct link *link = caller->choice.link;
	if (!link || link->kind != LINK_CALL || !link->has_stub || caller->original->has_probes)
		return false;
	struct trace *callee = arena_pointer(link->target);
	struct trace *after = trace_find(exit_next_pc(caller->choice.exit), callee->is_bare);
	size_t count = plan->count;
	unsigned length = plan->length;
	int64_t share = plan->share;
	if (!mostly_recurs(plan->thread, link) && add_callee(plan, callee)) {
		if (plan->share < NEARLY_CERTAIN)
			add_waiting(after, NULL);
		plan->share = plan->share * share / CERTAIN;
		if (add_piece(plan, after)) {
			caller->passage = PASSAGE_CALL;
			return true;
		}
	}
	plan->count = count;
	plan->length = length;
	plan->share = share;
	return false;
}

/* Each count waits for the last one's store, which takes longer than a lap of a short loop. */
static bool start_another_lap(struct plan *plan)
{
	unsigned laps = plan->laps + 1;
	if (plan->pieces[0].original->has_probes ||
	    plan->length + plan->length / laps > MAX_UNROLLED_LENGTH ||
	    plan->count + plan->count / laps > PATH_MAX_PIECES)
		return false;
	plan->first_lap_share = plan->laps ? plan->first_lap_share : plan->share;
	if (plan->share * plan->first_lap_share / CERTAIN < MIN_SHARE_UNROLLED)
		return false;
	plan->laps = laps;
	plan->lap_start = plan->count;
	return true;
}

static bool extend(struct plan *plan)
{
	struct planned *last = last_of(plan);
	if (plan->share < MIN_SHARE)
		return false;
	struct trace *next = next_in_function(plan);
	if (!next)
		return add_call(plan);
	/* A loop is better off with one path, to which all lead. */
	bool is_loop = has_piece(plan, plan->lap_start, next) ||
		       (next->hot && next->pc <= last->original->pc);
	if (next == plan->pieces[0].original && start_another_lap(plan))
		is_loop = false;
	if (is_loop || !add_piece(plan, next))
		return false;
	last->passage = PASSAGE_JUMP;
	return true;
}

static struct trace *copy_trace(struct trace *original, unsigned count, struct trace *head)
{
	struct trace *copy = trace_allocate(count);
	*copy = (struct trace){ .pc = original->pc,
				.function = original->function,
				.id = original->id,
				.next_copy = original->next_copy,
				.head = arena_reference(head),
				.count = count,
				.is_bare = original->is_bare,
				.has_probes = original->has_probes,
				.iteration = original->iteration };
	for (size_t i = 0; i < count; i++)
		copy->steps[i].length = original->steps[i].length;
	original->next_copy = arena_reference(copy);
	return copy;
}

/* What has run on a path, and is not counted yet. */
struct uncounted {
	uint32_t path;
	unsigned ahead;
};

static void pass_exit(struct uncounted *uncounted, const struct choice *choice,
		      unsigned callee_length)
{
	const struct exit *exit = choice->exit;
	if (exit_trace(exit)->is_bare)
		return;
	struct count_counter_record counter = link_describe_passing(exit, choice->link);
	counter.parent = uncounted->path;
	counter.callee_length = callee_length;
	uncounted->path = recorder_add_counter(&counter);
	uncounted->ahead += exit->executed + exit->extra;
}

static unsigned length_of_callee(const struct planned *call)
{
	unsigned length = 0;
	for (const struct planned *each = call + 1;; each++) {
		length += each->choice.exit->executed;
		if (each->passage == PASSAGE_RETURN)
			return length;
	}
}

/* For the call at the end of the piece at `index`. */
static bool is_return_certain(const struct plan *plan, size_t index)
{
	while (plan->pieces[index++].passage != PASSAGE_RETURN) {
		for (size_t i = 0; i < plan->pieces[index].choice.exit->executed; i++) {
			const struct instruction *instruction = &drafts[index].instructions[i];
			if (!instruction->keeps_return && instruction->kind != RETURN)
				return false;
		}
	}
	return true;
}

/* What a piece's direct jump or call leads to. The path is dropped if that changes. */
static const struct trace *rely_on_target(const struct choice *choice, struct trace *head)
{
	struct trace *target = choice->link ? arena_pointer(choice->link->target) : NULL;
	if (!head->has_probes || !target || !target->is_valid || choice->exit->is_indirect)
		return NULL;
	copy_trace(target, 0, head);
	return target;
}

/* Returns the path's last exit, unless that is never linked. */
static struct exit *emit_pieces(const struct plan *plan)
{
	struct trace *head = plan->pieces[0].original;
	struct uncounted in_all = { 0 }, in_callee = { 0 };
	struct probing probing = { 0 };
	struct piece piece = { .probing = &probing };
	struct exit *exit = NULL;
	for (size_t i = 0; i < plan->count; i++) {
		const struct planned *planned = &plan->pieces[i];
		const struct choice *choice = &planned->choice;
		struct trace *copy = copy_trace(planned->original, choice->exit->executed, head);
		struct uncounted before = piece.call ? in_callee : in_all;
		copy->path = before.path;
		copy->ahead = before.ahead;
		copy->open_call = arena_reference(piece.call);
		piece.passage = planned->passage;
		piece.takes_branch = choice->exit->kind == EXIT_BRANCH;
		piece.next = i + 1 < plan->count ? planned[1].original : NULL;
		if (piece.passage == PASSAGE_CALL) {
			piece.callee_length = length_of_callee(planned);
			piece.return_is_certain = is_return_certain(plan, i);
		}
		probes_start(&probing, copy, &drafts[i], planned->original,
			     piece.next ?: rely_on_target(choice, head));
		exit = trace_emit_piece(copy, &drafts[i], &piece);
		trace_register(copy);
		if (piece.passage == PASSAGE_NONE)
			break;
		pass_exit(&in_all, choice, piece.passage == PASSAGE_CALL ? piece.callee_length : 0);
		if (piece.passage == PASSAGE_CALL) {
			piece.call = link_prepare(exit, piece.next);
			in_callee = (struct uncounted){ 0 };
		} else if (piece.passage == PASSAGE_RETURN) {
			piece.call = NULL;
		} else if (piece.call) {
			pass_exit(&in_callee, choice, 0);
		}
	}
	return exit;
}

static bool is_due(const struct thread_state *thread, const struct trace *trace)
{
	return trace->is_valid && hot_paths_may_start_at(trace) &&
	       choose(thread, trace).all_runs >= MIN_RUNS;
}

/* The stub follows at once, and then the next path, so that neither needs a jump. */
static void link_last_exit(const struct thread_state *thread, struct exit *exit,
			   const struct link *original)
{
	struct trace *target = arena_pointer(original->target);
	struct link *link = NULL;
	const struct exit *original_exit = arena_pointer(original->exit);
	if (original_exit->table) {
		/* One that is outgrown would be replaced elsewhere, a jump away. */
		exit->table_bits = original_exit->table_bits;
		stub_build_table(exit);
	} else if (original->has_stub && target->is_valid) {
		link = link_prepare(exit, target);
		link->mostly_recurs = mostly_recurs(thread, original);
		link_connect(link, is_due(thread, target));
	}
	if (exit->kind == EXIT_CALL)
		add_waiting(trace_find(exit_next_pc(exit), target->is_bare),
			    link ? arena_pointer(link->continuation_exit) : NULL);
	if (link)
		add_waiting(target, NULL);
}

static void make_path(const struct thread_state *thread, struct trace *head)
{
	struct plan plan = { .thread = thread, .share = CERTAIN };
	if (!add_piece(&plan, head))
		return;
	while (extend(&plan))
		continue;
	code_cache_check_room();
	uint32_t start = code_offset(code_cache.at);
	struct exit *exit = emit_pieces(&plan);
	__atomic_store_n(&head->hot, start, __ATOMIC_RELEASE);
	links_redirect(head);
	const struct link *link = last_of(&plan)->choice.link;
	if (link && exit->kind == last_of(&plan)->choice.exit->kind)
		link_last_exit(thread, exit, link);
}

void hot_paths_notice(const struct thread_state *thread, struct link *link)
{
	if (!link->counts_down || runs_of_link(thread, link) != HOT_RUNS)
		return;
	translation_lock();
	struct trace *target = arena_pointer(link->target);
	struct trace *source = exit_trace(arena_pointer(link->exit));
	add_waiting(target, NULL);
	if (link->kind == LINK_CALL && !source->head) {
		add_waiting(source, NULL);
	} else if (link->is_live && is_due(thread, target)) {
		link_cut(link);
		link_connect(link, true);
	}
	while (waiting_count) {
		struct waiting next = waiting[--waiting_count];
		if (!is_due(thread, next.trace))
			continue;
		if (next.continuation)
			link_connect(link_prepare(next.continuation, next.trace), true);
		make_path(thread, next.trace);
	}
	translation_unlock();
}

void hot_paths_drop(struct trace *trace)
{
	for (const struct trace *copy; (copy = arena_pointer(trace->next_copy));) {
		struct trace *head = arena_pointer(copy->head);
		trace->next_copy = copy->next_copy;
		head->hot = 0;
		links_cut(head);
	}
}
