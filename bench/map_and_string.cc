// Usage: map_and_string [ROUNDS THREADS]. Each thread builds and drops a map of strings, ROUNDS
// times. Without arguments, it reads one number of rounds after another, and says "done" to each.
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

using Index = std::map<std::string, std::vector<std::string>>;

static std::string word(unsigned number)
{
	return "a word too long for a short string " + std::to_string(number);
}

static void add_entry(Index &index, unsigned number)
{
	index[word(number * 2654435761U % 5003)].push_back(word(number));
}

static void work(int rounds)
{
	for (int round = 0; round < rounds; round++) {
		Index index;
		for (unsigned number = 0; number < 20000; number++)
			add_entry(index, number);
	}
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		for (char line[16]; std::fgets(line, sizeof(line), stdin); std::fflush(stdout)) {
			work(std::stoi(line));
			std::puts("done");
		}
		return 0;
	}
	std::vector<std::thread> threads;
	for (int i = 0; i < std::stoi(argv[2]); i++)
		threads.emplace_back(work, std::stoi(argv[1]));
	for (std::thread &thread : threads)
		thread.join();
}
