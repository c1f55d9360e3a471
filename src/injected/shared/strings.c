/*
 * The C library's own use vector registers, which hold the program's values while we run. These
 * take their place in our code. The barriers keep the compiler from turning a loop into a call.
 */
#include <stddef.h>
#include <string.h>

#include "injected/shared/system.h"

/* From glibc 2.43 on it is a macro, which keeps its argument's const. */
#undef memchr

#define SHORT_COPY 32
#define BARRIER() ({ __asm__ volatile("" : : : "memory"); })

void *memmove(void *to, const void *from, size_t size)
{
	char *target = to;
	const char *source = from;
	if ((size_t)(target - source) < size) {
		for (; size >= sizeof(long); BARRIER()) {
			size -= sizeof(long);
			*(long *)(target + size) = *(const long *)(source + size);
		}
		for (; size--; BARRIER())
			target[size] = source[size];
	} else if (size > SHORT_COPY) {
		system_copy_forwards(target, source, size);
	} else {
		for (; size--; BARRIER())
			*target++ = *source++;
	}
	return to;
}

void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

void *memset(void *to, int byte, size_t size)
{
	system_fill(to, byte, size);
	return to;
}

void *memchr(const void *bytes, int byte, size_t size)
{
	for (const char *at = bytes; size--; at++) {
		if (*at == (char)byte)
			return (void *)at;
		BARRIER();
	}
	return NULL;
}

int memcmp(const void *left, const void *right, size_t size)
{
	for (const unsigned char *a = left, *b = right; size--; a++, b++) {
		if (*a != *b)
			return *a - *b;
		BARRIER();
	}
	return 0;
}

size_t strnlen(const char *text, size_t limit)
{
	size_t length = 0;
	for (; length < limit && text[length]; BARRIER())
		length++;
	return length;
}

size_t strlen(const char *text)
{
	return strnlen(text, (size_t)-1 / 2);
}

int strncmp(const char *left, const char *right, size_t limit)
{
	size_t length = strnlen(left, limit);
	return memcmp(left, right, length + (length < limit));
}

int strcmp(const char *left, const char *right)
{
	return memcmp(left, right, strlen(left) + 1);
}
