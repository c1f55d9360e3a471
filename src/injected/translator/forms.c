#include "injected/translator/forms.h"

#include <string.h>

#include "injected/shared/key_map.h"

union packed_form {
	struct form form;
	uint64_t word;
};

static struct key_map known;
/* By how forms start, a bit for each size that they have. It spares lookups that would miss. */
static uint8_t sizes_by_first_byte[256], sizes_by_two_bytes[1 << 12];

void forms_start(void)
{
	key_map_init(&known);
}

/* The bytes, and above them a bit that tells their number. */
static uint64_t key_of(const uint8_t *bytes, size_t size)
{
	uint64_t word, end = UINT64_C(1) << 8 * size;
	memcpy(&word, bytes, sizeof(word));
	return (word & (end - 1)) | end;
}

static uint8_t *sizes_of_longer(const uint8_t *bytes)
{
	return &sizes_by_two_bytes[bytes[0] << 4 ^ bytes[1]];
}

struct form forms_find(const uint8_t *bytes)
{
	union packed_form found = { .word = 0 };
	for (unsigned sizes = sizes_by_first_byte[*bytes] ?: *sizes_of_longer(bytes);
	     sizes && !found.word; sizes &= sizes - 1)
		found.word = key_map_find(&known, key_of(bytes, __builtin_ctz(sizes)));
	return found.form;
}

void forms_add(const uint8_t *bytes, size_t size, struct form form)
{
	*(size == 1 ? &sizes_by_first_byte[*bytes] : sizes_of_longer(bytes)) |= 1 << size;
	key_map_set(&known, key_of(bytes, size), (union packed_form){ .form = form }.word);
}
