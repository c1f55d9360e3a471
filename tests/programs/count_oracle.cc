// Built with -finstrument-functions, whose hooks keep a tree of calls of their own. Functions call
// each other at random and are left in every way. Prints how often each stack has called mark().
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#define UNSEEN __attribute__((no_instrument_function, noipa))
#define SEEN extern "C" __attribute__((noipa))

// Four instructions either way. The rarer way leaves a hot path in the middle of the call.
extern "C" void mark(unsigned);
asm(".type mark, @function; mark: test $7, %dil; jz 1f; nop; ret; 1: nop; ret; .size mark, . - mark");

enum {
	THREADS = 3,
	ROUNDS = 20000,
	MAX_DEPTH = 6,
	MAX_NODES = 1 << 15
};

struct Node {
	void *function;
	Node *parent, *child, *sibling;
	long marks;
};

struct Tree {
	Node nodes[MAX_NODES];
	int count;
	Node *top;
	unsigned random;
	jmp_buf *target;
	bool may_throw;
};

static Tree trees[THREADS][2]; // the second is for signal handlers
static thread_local Tree *tree;

extern "C" UNSEEN void __cyg_profile_func_enter(void *function, void *)
{
	Node *node = tree->top->child;
	while (node && node->function != function)
		node = node->sibling;
	if (!node) {
		if (++tree->count == MAX_NODES)
			abort();
		node = &tree->nodes[tree->count];
		*node = { function, tree->top, nullptr, tree->top->child };
		tree->top->child = node;
	}
	tree->top = node;
}

extern "C" UNSEEN void __cyg_profile_func_exit(void *, void *)
{
	tree->top = tree->top->parent;
}

UNSEEN static unsigned draw()
{
	return (tree->random = tree->random * 1664525 + 1013904223) >> 16;
}

SEEN void direct(int depth);
SEEN void catches(int depth);
SEEN void sets_jump(int depth);
SEEN void escapes(int depth);
static void (*const functions[])(int) = { direct, catches, sets_jump, escapes };

#define MARK() (tree->top->marks++, mark(draw()))
#define GO_ON(depth) \
	((depth) < MAX_DEPTH && draw() % 8 ? functions[draw() % 4]((depth) + 1) : (void)0)

SEEN void direct(int depth)
{
	MARK();
	if (depth < MAX_DEPTH && draw() % 2)
		escapes(depth + 1);
	GO_ON(depth);
	MARK();
}

SEEN void catches(int depth)
{
	jmp_buf *outer = tree->target;
	try {
		GO_ON(depth);
	} catch (int) {
		tree->target = outer;
	}
	MARK();
}

SEEN void sets_jump(int depth)
{
	jmp_buf here, *volatile outer = tree->target;
	Node *volatile top = tree->top;
	tree->target = &here;
	if (!_setjmp(here))
		GO_ON(depth);
	tree->top = top;
	tree->target = outer;
	MARK();
}

SEEN void escapes(int depth)
{
	MARK();
	if (tree->target && draw() % 8 == 0)
		_longjmp(*tree->target, 1);
	if (tree->may_throw && draw() % 256 == 0)
		throw 1;
	GO_ON(depth);
}

extern "C" UNSEEN void on_alarm(int)
{
	tree++;
	direct(MAX_DEPTH - 1);
	tree--;
}

extern "C" UNSEEN void *run_thread(void *own)
{
	tree = (Tree *)own;
	tree[0].top = tree[0].nodes;
	tree[1].top = tree[1].nodes;
	tree->random = tree - trees[0];
	tree->may_throw = true;
	sigset_t none;
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, nullptr);
	for (int i = 0; i < ROUNDS; i++)
		catches(0);
	raise(SIGALRM);
	return nullptr;
}

UNSEEN static void print_stack(const Node *node)
{
	static const char *const names[] = { "direct", "catches", "sets_jump", "escapes" };
	if (!node->parent)
		return;
	print_stack(node->parent);
	for (int i = 0; i < 4; i++) {
		if (node->function == (void *)functions[i])
			printf(";%s", names[i]);
	}
}

UNSEEN int main()
{
	signal(SIGALRM, on_alarm);
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, nullptr);
	itimerval often = { { 0, 300 }, { 0, 300 } };
	setitimer(ITIMER_REAL, &often, nullptr);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], nullptr, run_thread, trees[i]);
	for (pthread_t thread : threads)
		pthread_join(thread, nullptr);
	for (auto &pair : trees) {
		for (const Tree &each : pair) {
			for (int i = 1; i <= each.count; i++) {
				printf(&each == pair ? "run_thread" : "on_alarm");
				print_stack(&each.nodes[i]);
				printf(" %ld\n", each.nodes[i].marks);
			}
		}
	}
}
