#include "injected/agent/tick_budget.h"

/* The program's time for each unit of ours. */
#define PROGRAM_SHARE 12
/* The first sight of a library or a stack costs more than later ones, and should thin nothing. */
#define MAX_CREDIT_NS 5000000
/* Of our time, one part in this many may go to walks that give up. */
#define PROBE_SHARE 4

void tick_budget_start(struct tick_budget *budget)
{
	*budget = (struct tick_budget){ .debt = -MAX_CREDIT_NS };
}

/* A long system call makes a tick that pays for itself. */
static bool stands_alone(const struct tick_budget *budget, int64_t periods)
{
	return periods >= budget->window.length;
}

size_t tick_budget_depth_limit(const struct tick_budget *budget, int64_t periods)
{
	int64_t distance = budget->window.chosen - budget->window.used;
	bool is_chosen = distance >= 0 && distance < periods;
	return is_chosen || stands_alone(budget, periods) ? SIZE_MAX : budget->window.shallow_depth;
}

static uint32_t use_window(struct tick_budget *budget, struct tick_bill bill, bool is_unwound)
{
	if (stands_alone(budget, bill.periods) || bill.depth <= budget->window.shallow_depth)
		return 0;
	uint32_t flags = TICK_IN_WINDOW | (is_unwound ? 0 : TICK_IS_SKIPPED);
	budget->window.used += bill.periods;
	if (budget->window.used < budget->window.length)
		return flags;
	budget->window.length = 0;
	return flags | TICK_ENDS_WINDOW;
}

uint32_t tick_budget_pay(struct tick_budget *budget, struct tick_bill bill, double random)
{
	bool is_unwound = bill.depth <= tick_budget_depth_limit(budget, bill.periods);
	uint32_t flags = use_window(budget, bill, is_unwound);
	int64_t allowance = bill.periods * bill.period / PROGRAM_SHARE ?: 1;
	if (bill.cost > allowance)
		budget->cheap_depth = bill.depth * allowance / PROBE_SHARE / bill.cost;
	budget->debt += bill.cost - allowance;
	if (budget->debt < -MAX_CREDIT_NS)
		budget->debt = -MAX_CREDIT_NS;
	if (!budget->window.length && budget->debt > allowance) {
		budget->window.length = (budget->debt + allowance - 1) / allowance * bill.periods;
		budget->window.used = 0;
		budget->window.chosen = (int64_t)(random * (double)budget->window.length);
		budget->window.shallow_depth = budget->cheap_depth;
	}
	return flags;
}
