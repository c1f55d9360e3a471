// False sharing in the types of C++, and under OpenMP. The argument names a case.
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
#include <omp.h>
#include <thread>
#include <vector>

constexpr int TIMES = 100000;
constexpr int ROUNDS = 20;

namespace app
{
struct Base {
	virtual ~Base() = default;
	std::atomic<int> hits{ 0 };
};

class alignas(64) Stats : public Base
{
      public:
	std::array<std::atomic<int>, 4> misses{};
};

Stats stats;
} // namespace app

struct Slot {
	volatile long sum;
};

alignas(64) volatile long sums[8];

template <class Work> static void in_two_threads(Work work)
{
	std::thread first(work, 0), second(work, 1);
	first.join();
	second.join();
}

static void count(app::Stats &stats, int side)
{
	for (int i = 0; i < TIMES; i++)
		(side ? stats.hits : stats.misses[2])++;
}

static void add(volatile long &sum, int times)
{
	for (int i = 0; i < times; i++)
		sum = sum + 1;
}

static void take_turns()
{
	std::mutex mutex;
	std::condition_variable changed;
	int turn = 0;
	in_two_threads([&](int side) {
		for (int i = 0; i < ROUNDS; i++) {
			std::unique_lock<std::mutex> lock(mutex);
			changed.wait(lock, [&] { return turn == side; });
			add(sums[side], TIMES / ROUNDS);
			turn = !side;
			changed.notify_all();
		}
	});
}

static void in_regions(bool in_turns)
{
	for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(4)
		if (!in_turns || omp_get_thread_num() == round % 4)
			add(sums[omp_get_thread_num()], TIMES / ROUNDS);
	}
}

static void between_barriers()
{
#pragma omp parallel num_threads(4)
	for (int round = 0; round < ROUNDS; round++) {
		if (omp_get_thread_num() == round % 4)
			add(sums[omp_get_thread_num()], TIMES / ROUNDS);
#pragma omp barrier
	}
}

int main(int, char **argv)
{
	auto is = [&](const char *name) { return !strcmp(argv[1], name); };
	if (is("class"))
		in_two_threads([](int side) { count(app::stats, side); });
	if (is("unique")) {
		auto stats = std::make_unique<app::Stats>();
		in_two_threads([&](int side) { count(*stats, side); });
	}
	if (is("vector")) {
		std::vector<Slot> slots(2);
		in_two_threads([&](int side) { add(slots[side].sum, TIMES); });
	}
	if (is("turns"))
		take_turns();
	if (is("openmp") || is("openmp-in-turns"))
		in_regions(is("openmp-in-turns"));
	if (is("openmp-barrier"))
		between_barriers();
}
