/* The parsing and shortening of functions' names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "name_properties.h"
#include "text/function_name.h"
#include "text/short_names.h"

#define SEEDS 300
#define PICK(random, ...)                                   \
	((const char *[]){ __VA_ARGS__ })[g_rand_int_range( \
		random, 0, sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *))]

static void instances_lose_what_differs(void **state)
{
	static const char *const cases[][2] = {
		{ "std::vector<int, std::allocator<int> >::push_back(int const&)",
		  "std::vector::push_back" },
		{ "bool std::operator< <char>(A<char> const&, B)", "std::operator<" },
		{ "bool std::operator<<char>(A<char> const&, B)", "std::operator<" },
		{ "S& std::operator<< <T<char> >(S&, char)", "std::operator<<" },
		{ "S& std::operator<<<T<char>>(S&, char)", "std::operator<<" },
		{ "P<int>::operator->() const", "P::operator->" },
		{ "auto operator<=><int>(B<int>, B<int>)", "operator<=>" },
		{ "void* operator new<int>(unsigned long, P<int>)", "operator new" },
		{ "B<int>::operator unsigned long() const", "B::operator unsigned long" },
		{ "std::enable_if<((3)>(2)), int>::type f<3>()", "f" },
		{ "std::enable_if<std::tuple_size<T>::value<(2), int>::type f<T>()", "f" },
		{ "void (*pick<int>(int))(char)", "pick" },
		{ "decltype ({parm#1}->x<{parm#2}) less<A*>(A*, int) [clone .isra.0]", "less" },
		{ "run(int)::{lambda(int)#1} std::for_each<int*, run(int)::{lambda(int)#1}>(int*)",
		  "std::for_each" },
		{ "long (anonymous namespace)::f<(anonymous namespace)::A>(int)",
		  "(anonymous namespace)::f" },
		{ "f<int>(int)::{lambda(int)#2}::operator()(int) const",
		  "f::{lambda#2}::operator()" },
		{ "auto f(long)::{lambda(auto:1)#1}::operator()<int>(int) const",
		  "f(long)::{lambda(auto:1)#1}::operator()" },
		{ "<alloc::vec::Vec<T,A> as core::ops::Drop>::drop",
		  "<alloc::vec::Vec as core::ops::Drop>::drop" },
		{ "<<A<u8> as B>::C as D<fn(u8) -> u8>>::f::<u8>::{closure#0}",
		  "<<A as B>::C as D>::f::{closure#0}" },
		{ "core::ptr::drop_in_place<(u8,[u8; 3])>::h0123456789abcdef",
		  "core::ptr::drop_in_place" },
		{ "a::<impl B<I> for [T]>::index", "a::<impl B for [T]>::index" },
		{ "main.Map[go.shape.[]int,go.shape.struct { a int }].func1", "main.Map.func1" },
		{ "example.com/x.(*List[...]).Push", "example.com/x.(*List).Push" },
		{ "f(std::vector<int>)" },
		{ "operator<(A const&, A const&)" },
		{ "A::operator<<(B<int>)" },
		{ "A::operator[](int)" },
		{ "name[abi:cxx11](int)" },
		{ "<T as core::any::Any>::type_id" },
		{ "outer.<locals>.<lambda>" },
		{ "Hot::<init>" },
		{ "[unknown]" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *merged = name_of_template(cases[i][0]);
		assert_string_equal(merged ?: "no instance", cases[i][1] ?: "no instance");
		name_check(cases[i][0]);
	}
}

static void names_lose_the_least_telling_part_first(void **state)
{
	static const char *const steps[] = {
		"std::pair<int, int> db::Table<std::vector<Order<long> > >::find<long>(Key const&) const",
		"db::Table<std::vector<Order<long> > >::find<long>(Key const&) const",
		"db::Table<std::vector<Order<…> > >::find<long>(Key const&) const",
		"db::Table<std::vector<…> >::find<long>(Key const&) const",
		"db::Table<std::vector<Order<…> > >::find<long>(…) const",
		"db::Table<std::vector<…> >::find<long>(…) const",
		"db::Table<…>::find<…>(Key const&) const",
		"db::Table<…>::find<…>(…) const",
		"db::Table::find",
		"…Table::find",
		"…find",
	};
	for (size_t i = 1; i < G_N_ELEMENTS(steps); i++) {
		g_autofree char *shorter =
			short_name(steps[0], g_utf8_strlen(steps[i - 1], -1) - 1);
		assert_string_equal(shorter, steps[i]);
	}
}

static void lambdas_go_by_their_parents(void **state)
{
	static const char *const names[] = {
		"load(int)::{lambda(Order const&)#2}::operator()(Order const&) const",
		"load(int)::'lambda0'(Order const&)::operator()(Order const&) const",
		"load(int)::$_1::operator()(Order const&) const",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *shorter = short_name(names[i], 40);
		assert_string_equal(shorter, "load(int)::{lambda#2}");
	}
}

static void lookalikes_show_where_they_differ(void **state)
{
	static const char *const cases[][2] = {
		{ "Table<shop::Order>::add(int const&)", "Table::add ‹Order, int const&›" },
		{ "Table<shop::Order>::add(int&&)", "Table::add ‹Order, int&&›" },
		{ "Table<shop::Owner>::add(int&&)", "Table::add ‹Owner›" },
		{ "Table<shop::Owner>::clear()", "Table::clear" },
	};
	AUTO(short_names) names = short_names_new(NAMES_BRIEF);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		short_names_add(names, cases[i][0], 40);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_string_equal(short_names_get(names, cases[i][0], 40), cases[i][1]);
}

static void append_arguments(GString *name, GRand *random, int depth)
{
	g_string_append_c(name, '<');
	for (int left = g_rand_int_range(random, 1, 4); left--;) {
		if (depth && g_rand_boolean(random)) {
			g_string_append(
				name, PICK(random, "std::vector", "(anonymous namespace)::Größe"));
			append_arguments(name, random, depth - 1);
		} else {
			g_string_append(name, PICK(random, "int", "char const*", "void (int)",
						   "((1)>(2))", "(1)<(2)", "(8)>>(1)", "(1)<<(2)",
						   "(1)>=(2)", "(1 < 2)", "'>'", "int [3]",
						   "f(int)::{lambda(A<int>&)#1}",
						   "&(A::operator<(A))", "(char)60"));
		}
		g_string_append(name, left ? ", " : "");
	}
	g_string_append(name, name->str[name->len - 1] == '>' ? " >" : ">");
}

/* Returns an instance of Table::`function`. */
static char *random_instance(GRand *random, const char *function)
{
	GString *name = g_string_new(NULL);
	bool is_template = g_rand_boolean(random);
	if (is_template)
		g_string_append(name, PICK(random, "void ", "unsigned long const& ",
					   "A<B, C>::type ", "decltype (a<b) "));
	append_arguments(g_string_append(name, "Table"), random, 3);
	g_string_append_printf(name, "::%s", function);
	if (is_template)
		append_arguments(g_string_append(name, g_str_has_suffix(function, "<") ? " " : ""),
				 random, 2);
	g_string_append(name, PICK(random, "()", "(int) const", "(A<int>&&, void (*)(int)) &&"));
	return g_string_free(name, false);
}

static void random_instances_merge_and_stay_apart(void **state)
{
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		const char *function = PICK(random, "find", "~Table", "operator<", "operator<<",
					    "operator>", "operator>>", "operator->", "operator<=>",
					    "operator()", "operator[]", "operator-", "operator<=");
		g_autofree char *expected = g_strconcat("Table::", function, NULL);
		g_auto(GStrv) names = g_new0(char *, 13);
		for (size_t i = 0; i < 12; i++) {
			names[i] = random_instance(random, function);
			g_autofree char *merged = name_of_template(names[i]);
			if (g_strcmp0(merged, expected))
				fail_msg("seed %u: %s became %s", seed, names[i], merged);
		}
		name_check(names[0]);
		names_check_apart(names, g_rand_int_range(random, 8, 120));
	}
}

static void any_text_is_shortened_safely(void **state)
{
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_auto(GStrv) names = g_new0(char *, 9);
		for (size_t i = 0; i < 8; i++) {
			GString *name = g_string_new(NULL);
			for (int left = g_rand_int_range(random, 0, 30); left--;)
				g_string_append(name,
						PICK(random, "<", ">", "(", ")", "[", "]", "{", "}",
						     "::", " ", "a", ".", "*", "operator",
						     "{lambda(", "'lambda", "'", "$_1", "#1",
						     " const", "名", "\xff", "\n"));
			names[i] = g_string_free(name, false);
			name_check(names[i]);
		}
		names_check_apart(names, g_rand_int_range(random, 8, 30));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instances_lose_what_differs),
		cmocka_unit_test(names_lose_the_least_telling_part_first),
		cmocka_unit_test(lambdas_go_by_their_parents),
		cmocka_unit_test(lookalikes_show_where_they_differ),
		cmocka_unit_test(random_instances_merge_and_stay_apart),
		cmocka_unit_test(any_text_is_shortened_safely),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
