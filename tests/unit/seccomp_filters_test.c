/* Our own reading of seccomp filters, against the kernel's, and their way through exec. */
#include <errno.h>
#include <glib.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "injected/shared/filters.h"
#include "injected/shared/heritage.h"

#define MAX_LENGTH 64
#define BODY_LENGTH 24
#define USED_WORDS 4
#define CALLS_PER_FILTER 50
#define PICK(random, list) ((list)[g_rand_int_range(random, 0, G_N_ELEMENTS(list))])

static uint32_t small_or_any(GRand *random)
{
	return g_rand_boolean(random) ? g_rand_int(random) % 4 : g_rand_int(random);
}

/* `left` instructions follow it before the first of the two that return. */
static struct sock_filter random_instruction(GRand *random, unsigned left)
{
	static const uint16_t sums[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR };
	static const uint16_t with_constant[] = { BPF_LSH, BPF_RSH, BPF_DIV };
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const uint16_t moves[] = { BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM,	BPF_ST,
					  BPF_STX,	    BPF_LD | BPF_IMM,	BPF_LDX | BPF_IMM,
					  BPF_LD | BPF_LEN, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
					  BPF_ALU | BPF_NEG };
	uint16_t source = g_rand_boolean(random) ? BPF_X : BPF_K;
	switch (g_rand_int_range(random, 0, 6)) {
	case 0:
		return (struct sock_filter)BPF_STMT(
			BPF_LD | BPF_W | BPF_ABS,
			offsetof(struct seccomp_data, args) +
				sizeof(uint32_t) * g_rand_int_range(random, 0, 12));
	case 1:
		return (struct sock_filter)BPF_STMT(BPF_ALU | PICK(random, sums) | source,
						    small_or_any(random));
	case 2:
		return (struct sock_filter)BPF_STMT(BPF_ALU | PICK(random, with_constant),
						    g_rand_int_range(random, 1, 32));
	case 3:
		return (struct sock_filter)BPF_STMT(PICK(random, moves),
						    g_rand_int_range(random, 0, USED_WORDS));
	case 4:
		return (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA,
						    g_rand_int(random) % MIN(left + 1, 3));
	default:
		return (struct sock_filter)BPF_JUMP(
			BPF_JMP | PICK(random, tests) | source, small_or_any(random),
			g_rand_int(random) % (left + 2), g_rand_int(random) % (left + 2));
	}
}

/* It judges getppid() by its arguments, and allows all else. */
static uint16_t random_filter(GRand *random, struct sock_filter program[MAX_LENGTH])
{
	struct sock_filter *end = program;
	*end++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
					      offsetof(struct seccomp_data, nr));
	*end++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
	*end++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	for (unsigned word = 0; word < USED_WORDS; word++)
		*end++ = (struct sock_filter)BPF_STMT(BPF_ST, word);
	for (unsigned left = BODY_LENGTH; left--;)
		*end++ = random_instruction(random, left);
	*end++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	*end++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EDOM);
	return end - program;
}

enum outcome {
	ALL_ALLOWED,
	SOME_REFUSED,
	DISAGREED,
	NOT_INSTALLED,
};

static enum outcome compare_with_kernel(GRand *random)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	for (int count = g_rand_int_range(random, 1, 3); count--;) {
		struct sock_filter program[MAX_LENGTH];
		struct sock_fprog filter = { random_filter(random, program), program };
		filters_add(program, filter.len);
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
			return NOT_INSTALLED;
	}
	enum outcome outcome = ALL_ALLOWED;
	for (int i = 0; i < CALLS_PER_FILTER; i++) {
		long words[6];
		for (size_t j = 0; j < G_N_ELEMENTS(words); j++)
			words[j] =
				(long)((uint64_t)small_or_any(random) << 32 | small_or_any(random));
		bool is_allowed = syscall(SYS_getppid, words[0], words[1], words[2], words[3],
					  words[4], words[5]) >= 0;
		if (is_allowed != filters_allow(SYS_getppid, words))
			return DISAGREED;
		outcome = is_allowed ? outcome : SOME_REFUSED;
	}
	return outcome;
}

static void random_filters_decide_as_in_the_kernel(void **state)
{
	int counts[NOT_INSTALLED + 1] = { 0 };
	for (uint32_t seed = 0; seed < 300; seed++) {
		pid_t child = fork();
		if (!child)
			_exit(compare_with_kernel(g_rand_new_with_seed(seed)));
		int status;
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_true(WIFEXITED(status) && WEXITSTATUS(status) <= SOME_REFUSED);
		counts[WEXITSTATUS(status)]++;
	}
	assert_true(counts[ALL_ALLOWED] && counts[SOME_REFUSED]);
}

static void forget_all(void)
{
	memset(&filters, 0, sizeof(filters));
	memset(&heritage, 0, sizeof(heritage));
}

static void filters_pass_through_the_variable(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	forget_all();
	memset(&heritage.keys, 'k', sizeof(heritage.keys));
	heritage.link.recorder_pid = 77;
	struct sock_filter program[MAX_LENGTH];
	for (int i = 0; i < 3; i++)
		filters_add(program, random_filter(random, program));
	g_autofree struct filters *before = g_memdup2(&filters, sizeof(filters));
	g_autofree char *variable = g_strconcat(heritage_variable(""), " rest", NULL);
	forget_all();
	assert_string_equal(heritage_read(variable), " rest");
	assert_int_equal(heritage.link.recorder_pid, 77);
	assert_int_equal(filters.count, 3);
	assert_int_equal(filters.length, before->length);
	assert_memory_equal(filters.instructions, before->instructions,
			    sizeof(filters.instructions));

	/* A program may do anything to its environment. The sanitizers judge this part. */
	for (int trial = 0; trial < 300; trial++) {
		g_autofree char *damaged =
			g_strndup(variable, g_rand_int(random) % strlen(variable) + 1);
		for (int i = 0; i < 8; i++)
			damaged[g_rand_int(random) % strlen(damaged)] =
				PICK(random, "0123456789abcdefz") ?: 'f';
		forget_all();
		if (heritage_read(damaged))
			filters_allow(SYS_getppid, (const long[6]){ trial });
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_filters_decide_as_in_the_kernel),
		cmocka_unit_test(filters_pass_through_the_variable),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
