// Spends its time in the standard library's templates, whose names run to thousands of characters.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <regex>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

namespace
{

template <typename T> struct Box {
	T value;
	__attribute__((noinline)) bool operator<(const Box &other) const
	{
		return value < other.value;
	}
};

template <typename T> __attribute__((noinline)) long sort_boxes(int count)
{
	std::vector<Box<T>> boxes;
	for (int i = 0; i < count; i++)
		boxes.push_back({ T(i * 7919 % 10007) });
	std::sort(boxes.begin(), boxes.end());
	std::sort(boxes.begin(), boxes.end(), [](const auto &a, const auto &b) { return b < a; });
	std::sort(boxes.begin(), boxes.end(), [](const auto &a, const auto &b) { return a < b; });
	return long(boxes[0].value);
}

} // namespace

long count_words(int count)
{
	static const std::regex word("([a-z]+)([0-9]+)");
	std::unordered_map<std::string, std::variant<long, std::string>> seen;
	long sum = 0;
	for (int i = 0; i < count; i++) {
		std::string text = "a rather long word" + std::to_string(i);
		std::smatch match;
		if (std::regex_search(text, match, word))
			seen[match[2]] = text;
		sum += std::visit([](const auto &value) { return long(sizeof(value)); },
				  seen[text]);
	}
	return sum;
}

int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 100;
	printf("%ld\n",
	       sort_boxes<int>(count * 10) + sort_boxes<double>(count * 10) + count_words(count));
}
