#include "injected/translator/chacha20.h"

#define DOUBLE_ROUNDS 10

static uint32_t rotate(uint32_t word, unsigned bits)
{
	return word << bits | word >> (32 - bits);
}

static void quarter_round(uint32_t *x, unsigned a, unsigned b, unsigned c, unsigned d)
{
	x[a] += x[b];
	x[d] = rotate(x[d] ^ x[a], 16);
	x[c] += x[d];
	x[b] = rotate(x[b] ^ x[c], 12);
	x[a] += x[b];
	x[d] = rotate(x[d] ^ x[a], 8);
	x[c] += x[d];
	x[b] = rotate(x[b] ^ x[c], 7);
}

void chacha20_block(const uint32_t key[CHACHA20_KEY_WORDS], uint64_t counter, uint64_t nonce,
		    uint32_t block[CHACHA20_BLOCK_WORDS])
{
	/* "expand 32-byte k" */
	uint32_t start[CHACHA20_BLOCK_WORDS] = { 0x61707865, 0x3320646e, 0x79622d32, 0x6b206574 };
	for (unsigned i = 0; i < CHACHA20_KEY_WORDS; i++)
		start[4 + i] = key[i];
	start[12] = (uint32_t)counter;
	start[13] = counter >> 32;
	start[14] = (uint32_t)nonce;
	start[15] = nonce >> 32;

	for (unsigned i = 0; i < CHACHA20_BLOCK_WORDS; i++)
		block[i] = start[i];
	for (unsigned round = 0; round < DOUBLE_ROUNDS; round++) {
		for (unsigned i = 0; i < 4; i++)
			quarter_round(block, i, 4 + i, 8 + i, 12 + i);
		for (unsigned i = 0; i < 4; i++)
			quarter_round(block, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
	}
	for (unsigned i = 0; i < CHACHA20_BLOCK_WORDS; i++)
		block[i] += start[i];
}
