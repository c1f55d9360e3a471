#include "query/own_stacks.h"

#include "profile/waits.h"
#include "query/own_code.h"

/* What is left of a location. */
struct own_location {
	bool is_known;
	uint32_t location; /* 0 if none of its frames is own */
	uint32_t via;	   /* the outermost function below the last own frame, or 0 */
};

struct stripper {
	struct profile *profile;
	const uint8_t *standings;
	struct own_location *locations;
};

bool own_stacks_is_callee(const struct function *function)
{
	static const char *const gates[] = { WAIT_CPU_NAME,    "entry_SYSCALL", "do_syscall_",
					     "x64_sys_call",   "el0t_64_sync",	"el0_sync",
					     "el0_svc",	       "do_el0_svc",	"invoke_syscall",
					     "Builtins_CEntry" };
	for (size_t i = 0; i < G_N_ELEMENTS(gates); i++) {
		if (g_str_has_prefix(function->name, gates[i]))
			return false;
	}
	return !g_str_has_suffix(function->name, "@plt") &&
	       !g_str_has_suffix(function->name, "@veneer");
}

static struct own_location strip_location(const struct stripper *stripper, uint32_t id)
{
	struct profile *profile = stripper->profile;
	struct location location = *profile_location(profile, id);
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	size_t count = 0;
	for (uint32_t frame = location.frame; frame && count < PROFILE_MAX_INLINE_DEPTH;
	     frame = profile_frame(profile, frame)->caller)
		chain[count++] = frame;
	struct own_location own = { .is_known = true };
	location.frame = 0;
	while (count) {
		struct frame frame = *profile_frame(profile, chain[--count]);
		if (stripper->standings[frame.function] == STANDING_OWN) {
			frame.caller = location.frame;
			location.frame = profile_add_frame(profile, frame);
			own.via = 0;
		} else if (!own.via &&
			   own_stacks_is_callee(profile_function(profile, frame.function))) {
			own.via = frame.function;
		}
	}
	own.location = location.frame ? profile_add_location(profile, location) : 0;
	return own;
}

static uint32_t add_stand_in(struct profile *profile)
{
	uint32_t function =
		profile_add_function(profile, (struct function){ .name = OWN_STACKS_NONE_NAME });
	return profile_add_location(
		profile,
		(struct location){ .frame = profile_add_frame(
					   profile, (struct frame){ .function = function }) });
}

/* Of a stack without own code, the outermost frames only start its thread. */
static void strip_stack(const struct stripper *stripper, uint32_t id, struct own_stack *all)
{
	struct stack stack = *profile_stack(stripper->profile, id);
	struct own_location *own = &stripper->locations[stack.location];
	if (!own->is_known)
		*own = strip_location(stripper, stack.location);
	all[id] = all[stack.parent];
	if (own->location)
		all[id] = (struct own_stack){ .stack = profile_push(stripper->profile,
								    all[id].stack, own->location),
					      .via = own->via };
	else if (!all[id].via ||
		 (!all[id].stack && stripper->standings[all[id].via] == STANDING_RUNTIME))
		all[id].via = own->via;
}

static bool lacks_own_code(const struct profile *profile, uint32_t stack)
{
	return !stack || (!profile_stack(profile, stack)->parent &&
			  profile_cut_reason(profile, profile_stack(profile, stack)->location));
}

void own_stacks_update(struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	if (profile->own_stacks && profile->own_stacks->len == count)
		return;
	g_clear_pointer(&profile->own_stacks, g_array_unref);
	GArray *list = g_array_set_size(g_array_new(false, true, sizeof(struct own_stack)), count);
	struct own_stack *all = (struct own_stack *)list->data;
	uint32_t stand_in = add_stand_in(profile);
	g_autofree uint8_t *standings = own_code_judge(profile);
	g_autofree struct own_location *locations =
		g_new0(struct own_location, profile_count(profile, PROFILE_LOCATIONS));
	const struct stripper stripper = { .profile = profile,
					   .standings = standings,
					   .locations = locations };
	for (uint32_t id = 1; id < count; id++)
		strip_stack(&stripper, id, all);
	for (uint32_t id = 1; id < count; id++) {
		if (lacks_own_code(profile, all[id].stack))
			all[id].stack = profile_push(profile, all[id].stack, stand_in);
	}
	for (uint32_t id = count; id < profile_count(profile, PROFILE_STACKS); id++)
		g_array_append_vals(list, &(struct own_stack){ .stack = id }, 1);
	profile->own_stacks = list;
}
