/* Student's t distribution, for the confidence interval of a mean. */
#pragma once

#include <stddef.h>

/* The t for which `confidence` of the distribution lies between -t and t. `freedom` is from 1. */
double student_width(double confidence, size_t freedom);
