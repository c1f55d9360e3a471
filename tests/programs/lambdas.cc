// Two lambdas that are inlined into std::sort, and so have no symbols.
#include <algorithm>
#include <cstdio>
#include <vector>

namespace shop
{

long arrange(int count)
{
	std::vector<int> values;
	for (int i = 0; i < count; i++)
		values.push_back(i * 7919 % 10007);
	std::sort(values.begin(), values.end(), [](int a, int b) { return a % 1000 < b % 1000; });
	if (count > 1) {
		auto by_rest = [](int a, int b) { return a % 777 < b % 777; };
		std::sort(values.begin(), values.end(), by_rest);
	}
	return values[0];
}

} // namespace shop

int main(int argc, char **)
{
	printf("%ld\n", shop::arrange(argc * 1000));
}
