/* The names of functions, one a line. */
#include "../unit/name_properties.h"
#include "targets.h"

#define MAX_NAMES 64
#define MIN_WIDTH 8

static bool run(GBytes *input)
{
	g_autofree char *text = fuzz_text(input);
	g_auto(GStrv) names = g_strsplit(text, "\n", MAX_NAMES);
	for (char **name = names; *name; name++)
		name_check(*name);
	names_check_apart(names, MIN_WIDTH + fuzz_digest(input) % 64);
	return true;
}

static void add_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "bool a::operator< <int>(A<int> const&) const [clone .cold]\n"
			      "bool a::operator<<long>(A<long> const&) const\n"
			      "void (*f<((1)>(2)), (8)>>(1), '<'>(int))(char)");
	seeds_add_text(seeds,
		       "auto (anonymous namespace)::f()::{lambda(auto:1)#1}::operator()<int>(int)\n"
		       "f()::'lambda0'(int)::operator()(int) const\nmain::$_0::operator()()");
	seeds_add_text(seeds,
		       "<Vec<T> as Drop>::drop::h0123456789abcdef\na::<impl B for C<D>>::e::<u8>\n"
		       "main.(*List[go.shape.[]int]).Push");
}

const struct fuzz_target fuzz_names = { .name = "names", .run = run, .add_seeds = add_seeds };
