/* What Tally puts into Callgrind files, and reads back, where the format has no field for it. */
#pragma once

#define CALLGRIND_CREATOR "tally"

/*
 * Readers take a function's inclusive cost to be the sum of the calls to it. So that this sum is
 * right, a function that is both a root and a callee is called from here.
 */
#define CALLGRIND_ROOT "[root]"

/*
 * For the same reason a recursive call costs nothing, and since readers take "calls=0" for no call,
 * an uncounted one counts as 1. This comment, then "CALLS [COSTS]", gives the next call's true
 * values.
 */
#define CALLGRIND_TRUE_CALL "#="
