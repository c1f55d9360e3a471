// Nearly all of its cost is in libraries, which it calls from known places.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>
#include <zlib.h>

#define FRAME __attribute__((noinline))

static volatile long sink;

static FRAME void allocates(int rounds)
{
	for (int i = 0; i < rounds * 10000; i++) {
		void *volatile block = malloc(5000);
		free(block);
	}
}

static FRAME void compresses(int rounds)
{
	std::vector<unsigned char> plain(1 << 16, 'x'), packed(1 << 17);
	for (int i = 0; i < rounds * 4; i++) {
		uLongf size = packed.size();
		sink += compress(packed.data(), &size, plain.data(), plain.size());
	}
}

static FRAME void indexes(int rounds)
{
	std::map<std::string, int> index;
	for (int i = 0; i < rounds * 1000; i++)
		index[std::to_string(i * 7919L % 100003)]++;
	sink += index.size();
}

int main(int argc, char **argv)
{
	int rounds = atoi(argv[1]);
	allocates(rounds);
	compresses(argc > 2 ? rounds * atoi(argv[2]) : rounds);
	indexes(rounds);
	sink++;
}
