// The program of IgProf's installation check: 555 allocations to fill, and 111 to copy.
#include <dlfcn.h>

#include <vector>

static void dump(const char *destination)
{
	auto dump_now = reinterpret_cast<void (*)(const char *)>(dlsym(nullptr, "igprof_dump_now"));
	if (dump_now)
		dump_now(destination);
}

int main()
{
	std::vector<std::vector<std::vector<int>>> cube;
	for (int i = 0; i < 10; i++) {
		cube.push_back({});
		for (int j = 0; j < 10; j++) {
			cube[i].push_back({});
			for (int k = 0; k < 10; k++)
				cube[i][j].push_back(k);
		}
	}
	dump("|gzip -9c > build.gz");
	auto copy = cube;
	dump("|gzip -9c > copy.gz");
	return copy.size();
}
