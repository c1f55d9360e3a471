/* The block function of ChaCha20, as in RFC 8439, but with 64 bits each of counter and nonce. */
#pragma once

#include <stdint.h>

#define CHACHA20_KEY_WORDS 8
#define CHACHA20_BLOCK_WORDS 16

void chacha20_block(const uint32_t key[CHACHA20_KEY_WORDS], uint64_t counter, uint64_t nonce,
		    uint32_t block[CHACHA20_BLOCK_WORDS]);
