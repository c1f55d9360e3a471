#include "text/units.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct number_text units_count(int64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
	struct number_text out = { 0 };
	char *at = out.text;
	for (int i = 0; i < length; i++) {
		if (i > (count < 0) && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return out;
}

static struct number_text format_time(int64_t ns)
{
	static const char *const suffixes[] = { "ns", "µs", "ms", "s" };
	double value = (double)ns;
	size_t scale = 0;
	for (; fabs(value) >= 999.5 && scale + 1 < G_N_ELEMENTS(suffixes); scale++)
		value /= 1000;
	int decimals = fabs(value) < 9.95;
	if (scale == 3)
		decimals = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95;
	struct number_text out;
	snprintf(out.text, sizeof(out.text), "%.*f %s", scale ? decimals : 0, value,
		 suffixes[scale]);
	return out;
}

static struct number_text format_size(int64_t bytes)
{
	static const char *const suffixes[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t scale = 0;
	for (; fabs(value) >= 1023.95 && scale + 1 < G_N_ELEMENTS(suffixes); scale++)
		value /= 1024;
	struct number_text out;
	snprintf(out.text, sizeof(out.text), "%.*f %s", scale > 0, value, suffixes[scale]);
	return out;
}

struct number_text units_millionths(int64_t value)
{
	struct number_text out;
	int length = snprintf(out.text, sizeof(out.text), "%s%" PRId64 ".%06" PRId64,
			      value < 0 ? "-" : "", imaxabs(value / UNITS_MILLION),
			      imaxabs(value % UNITS_MILLION));
	while (out.text[length - 1] == '0')
		length--;
	out.text[length - (out.text[length - 1] == '.')] = 0;
	return out;
}

struct number_text units_value(int64_t value, const char *unit)
{
	if (value && g_str_equal(unit, "ns"))
		return format_time(value);
	if (value && g_str_equal(unit, "bytes"))
		return format_size(value);
	return g_str_equal(unit, UNITS_MILLIONTHS) ? units_millionths(value) : units_count(value);
}

struct number_text units_signed(int64_t value, const char *unit, bool plus)
{
	struct number_text out;
	g_snprintf(out.text, sizeof(out.text), "%s%s", plus && value > 0 ? "+" : "",
		   units_value(value, unit).text);
	return out;
}

struct number_text units_share(double share)
{
	if (share > 0 && share < 0.0005)
		return (struct number_text){ "<0.1%" };
	if (share > 0.999 && share < 1)
		return (struct number_text){ "99.9%" };
	struct number_text out;
	snprintf(out.text, sizeof(out.text), "%.1f%%", share ? share * 100 : 0);
	return out;
}

struct number_text units_ratio(double numerator, double denominator, bool is_share)
{
	struct number_text number = { "" };
	if (denominator && is_share)
		return units_share(numerator / denominator);
	if (denominator)
		snprintf(number.text, sizeof(number.text), "%.2f", numerator / denominator);
	return number;
}
