#include "injected/translator/chacha20.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* RFC 8439, section 2.3.2. The first word of its nonce is the upper half of our counter. */
static void gives_the_block_of_the_rfc(void **state)
{
	static const uint32_t key[] = { 0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
					0x13121110, 0x17161514, 0x1b1a1918, 0x1f1e1d1c };
	static const uint32_t expected[] = { 0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3,
					     0xc7f4d1c7, 0x0368c033, 0x9aaa2204, 0x4e6cd4c3,
					     0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9,
					     0xd19c12b5, 0xb94e16de, 0xe883d0cb, 0x4e3c50a2 };
	uint32_t block[CHACHA20_BLOCK_WORDS];
	chacha20_block(key, UINT64_C(0x0900000000000001), 0x4a000000, block);
	assert_memory_equal(block, expected, sizeof(expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(gives_the_block_of_the_rfc) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
