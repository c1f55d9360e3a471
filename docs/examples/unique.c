/* unique FILE: counts the distinct lines of a file. It is slow on purpose; see first-steps.md. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 65536

struct entry {
	struct entry *next;
	char *text;
};

static struct entry *buckets[BUCKETS];

static unsigned hash(const char *text)
{
	unsigned sum = 0;
	while (*text)
		sum += *text++;
	return sum % BUCKETS;
}

static struct entry *lookup(const char *text)
{
	for (struct entry *entry = buckets[hash(text)]; entry; entry = entry->next)
		if (strcmp(entry->text, text) == 0)
			return entry;
	return NULL;
}

static void insert(const char *text)
{
	struct entry **bucket = &buckets[hash(text)];
	struct entry *entry = malloc(sizeof(*entry));
	if (!entry || !(entry->text = strdup(text)))
		abort();
	entry->next = *bucket;
	*bucket = entry;
}

int main(int argc, char **argv)
{
	FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
	if (!file) {
		fputs("unique: name one readable file\n", stderr);
		return 1;
	}
	long count = 0;
	for (char line[256]; fgets(line, sizeof(line), file);) {
		if (!lookup(line)) {
			insert(line);
			count++;
		}
	}
	printf("%ld distinct lines\n", count);
	return fclose(file) != 0;
}
