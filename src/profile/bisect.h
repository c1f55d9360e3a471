/* The one binary search, for rows of any type and any order. */
#pragma once

#include <stddef.h>

/*
 * The number of leading rows, among `count`, for which `holds` is true. That is an expression in
 * the variable `index`, which this declares, and once it is false it must stay so.
 *
 *	size_t passed = BISECT(i, row_count, rows[i].address <= address);
 */
#define BISECT(index, count, holds)                                \
	({                                                         \
		size_t low_ = 0;                                   \
		for (size_t high_ = (count); low_ < high_;) {      \
			size_t(index) = low_ + (high_ - low_) / 2; \
			if (holds)                                 \
				low_ = (index) + 1;                \
			else                                       \
				high_ = (index);                   \
		}                                                  \
		low_;                                              \
	})
