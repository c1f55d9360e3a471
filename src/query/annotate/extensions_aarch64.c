#include "query/annotate/extensions_aarch64.h"

#include <glib.h>

#include "symbols/encodings_aarch64.h"

#define ZERO_REGISTER 31

struct register_name {
	char text[4];
};

/* `width` is 'w' or 'x'. */
static struct register_name general(char width, unsigned number)
{
	struct register_name name;
	if (number == ZERO_REGISTER)
		g_snprintf(name.text, sizeof(name.text), "%czr", width);
	else
		g_snprintf(name.text, sizeof(name.text), "%c%u", width, number);
	return name;
}

static struct register_name pointer(unsigned number)
{
	return number == ZERO_REGISTER ? (struct register_name){ "sp" } : general('x', number);
}

static char *format_hint(uint32_t word)
{
	static const char *const hints[] = {
		[7] = "xpaclri",    [8] = "pacia1716", [10] = "pacib1716", [12] = "autia1716",
		[14] = "autib1716", [20] = "csdb",     [24] = "paciaz",	   [25] = "paciasp",
		[26] = "pacibz",    [27] = "pacibsp",  [28] = "autiaz",	   [29] = "autiasp",
		[30] = "autibz",    [31] = "autibsp",  [32] = "bti",	   [34] = "bti c",
		[36] = "bti j",	    [38] = "bti jc",
	};
	unsigned number = a64_bits(word, 5, 7);
	return number < G_N_ELEMENTS(hints) ? g_strdup(hints[number]) : NULL;
}

static char *format_checked_branch(uint32_t word)
{
	char key = a64_bits(word, 10, 1) ? 'b' : 'a';
	const char *name = a64_bits(word, 21, 1) ? "blra" : "bra";
	struct register_name target = general('x', a64_source(word));
	if (a64_bits(word, 24, 1))
		return g_strdup_printf("%s%c %s, %s", name, key, target.text,
				       pointer(a64_target(word)).text);
	return a64_target(word) == ZERO_REGISTER
		       ? g_strdup_printf("%s%cz %s", name, key, target.text)
		       : NULL;
}

static char *format_checked_return(uint32_t word)
{
	return g_strdup(a64_bits(word, 10, 1) ? "retab" : "retaa");
}

static char *format_signing(uint32_t word)
{
	const char *verb = a64_bits(word, 12, 1) ? "aut" : "pac";
	char kind = a64_bits(word, 11, 1) ? 'd' : 'i', key = a64_bits(word, 10, 1) ? 'b' : 'a';
	struct register_name target = general('x', a64_target(word));
	if (!a64_bits(word, 13, 1))
		return g_strdup_printf("%s%c%c %s, %s", verb, kind, key, target.text,
				       pointer(a64_source(word)).text);
	return a64_source(word) == ZERO_REGISTER
		       ? g_strdup_printf("%s%cz%c %s", verb, kind, key, target.text)
		       : NULL;
}

static char *format_stripping(uint32_t word)
{
	return g_strdup_printf("xpac%c %s", a64_bits(word, 10, 1) ? 'd' : 'i',
			       general('x', a64_target(word)).text);
}

static const char *size_suffix(uint32_t word)
{
	return (const char *[]){ "b", "h", "", "" }[a64_bits(word, 30, 2)];
}

static char access_width(uint32_t word)
{
	return a64_bits(word, 30, 2) == 3 ? 'x' : 'w';
}

static const char *order_suffix(bool acquires, bool releases)
{
	return (const char *[]){ "", "l", "a", "al" }[acquires * 2 + releases];
}

static char *format_atomic(uint32_t word)
{
	static const char *const operations[] = { "add",  "clr",  "eor",  "set",
						  "smax", "smin", "umax", "umin" };
	bool is_swap = a64_bits(word, 15, 1), acquires = a64_bits(word, 23, 1);
	const char *operation = is_swap ? "" : operations[a64_bits(word, 12, 3)];
	const char *order = order_suffix(acquires, a64_bits(word, 22, 1));
	struct register_name given = general(access_width(word), a64_second_source(word));
	struct register_name place = pointer(a64_source(word));
	if (!is_swap && !acquires && a64_target(word) == ZERO_REGISTER)
		return g_strdup_printf("st%s%s%s %s, [%s]", operation, order, size_suffix(word),
				       given.text, place.text);
	return g_strdup_printf("%s%s%s%s %s, %s, [%s]", is_swap ? "swp" : "ld", operation, order,
			       size_suffix(word), given.text,
			       general(access_width(word), a64_target(word)).text, place.text);
}

static char *format_compare_and_swap(uint32_t word)
{
	const char *order = order_suffix(a64_bits(word, 22, 1), a64_bits(word, 15, 1));
	return g_strdup_printf("cas%s%s %s, %s, [%s]", order, size_suffix(word),
			       general(access_width(word), a64_second_source(word)).text,
			       general(access_width(word), a64_target(word)).text,
			       pointer(a64_source(word)).text);
}

static char *format_compare_and_swap_pair(uint32_t word)
{
	char width = a64_bits(word, 30, 1) ? 'x' : 'w';
	unsigned expected = a64_second_source(word), given = a64_target(word);
	return g_strdup_printf("casp%s %s, %s, %s, %s, [%s]",
			       order_suffix(a64_bits(word, 22, 1), a64_bits(word, 15, 1)),
			       general(width, expected).text, general(width, expected + 1).text,
			       general(width, given).text, general(width, given + 1).text,
			       pointer(a64_source(word)).text);
}

static char *format_acquiring_load(uint32_t word)
{
	return g_strdup_printf("ldapr%s %s, [%s]", size_suffix(word),
			       general(access_width(word), a64_target(word)).text,
			       pointer(a64_source(word)).text);
}

static char *format_undefined(uint32_t word)
{
	return g_strdup_printf("udf #%u", word);
}

char *extensions_aarch64_format(uint32_t word)
{
	static const struct {
		uint32_t mask, bits;
		char *(*format)(uint32_t word);
	} families[] = {
		{ 0xfffff01f, A64_NOP, format_hint },
		{ 0xfedff800, 0xd61f0800, format_checked_branch },
		{ 0xfffffbff, 0xd65f0bff, format_checked_return },
		{ 0xffffc000, 0xdac10000, format_signing },
		{ 0xfffffbe0, 0xdac143e0, format_stripping },
		{ 0x3f208c00, 0x38200000, format_atomic },
		{ 0x3f20fc00, 0x38208000, format_atomic },
		{ 0x3fa07c00, 0x08a07c00, format_compare_and_swap },
		{ 0xbfa17c01, 0x08207c00, format_compare_and_swap_pair },
		{ 0x3ffffc00, 0x38bfc000, format_acquiring_load },
		{ 0xffff0000, 0, format_undefined },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		if ((word & families[i].mask) == families[i].bits)
			return families[i].format(word);
	}
	return NULL;
}

const char *extensions_aarch64_remark(uint32_t word)
{
	unsigned group = a64_bits(word, 25, 4);
	if (group == 2)
		return word >> 31 ? "  // SVE load or store" : "  // SVE";
	if (!group && word >> 31)
		return "  // SME";
	if ((group & 7) == 7)
		return "  // vector or floating point";
	return (group & 5) == 4 ? "  // load or store" : "";
}
