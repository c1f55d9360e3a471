/* Numbers for people: "812 ms", "3.1 MiB", "2,408", "33.7%". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `units_value(...).text` can be an argument of printf. */
/* The unit of values that came with fractions. They are shown as they came. */
#define UNITS_MILLIONTHS "millionths"
#define UNITS_MILLION 1000000

struct number_text {
	char text[32];
};

/* Times ("ns") and sizes ("bytes") are scaled. Other units are counts, given in full and bare. */
struct number_text units_value(int64_t value, const char *unit);
struct number_text units_count(int64_t count);

/* With `plus`, a change: what is above zero gets a "+". */
struct number_text units_signed(int64_t value, const char *unit, bool plus);

/* A share, or else a number with two decimals. Empty if there is no denominator. */
struct number_text units_ratio(double numerator, double denominator, bool is_share);

/* `share` is a fraction. What is not quite nothing or everything never reads 0.0% or 100.0%. */
struct number_text units_share(double share);

/* "1234.5" for 1,234,500,000. */
struct number_text units_millionths(int64_t value);
