// Parses, changes and prints JSON documents that it makes from a seed: json_queries SEED ROUNDS.
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <random>

using nlohmann::json;

static json make_value(std::mt19937 &random, int depth)
{
	json value;
	switch (random() % (depth ? 6 : 4)) {
	case 0:
		return random() % 100000;
	case 1:
		return random() % 10000 / 16.0;
	case 2:
		return std::string(random() % 24, static_cast<char>('a' + random() % 26));
	case 3:
		return random() % 2 == 0;
	case 4:
		for (unsigned count = random() % 8; count--;)
			value.push_back(make_value(random, depth - 1));
		return value;
	default:
		for (unsigned count = random() % 8; count--;)
			value["key" + std::to_string(random() % 50)] =
				make_value(random, depth - 1);
		return value;
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	std::mt19937 random(atoi(argv[1]));
	json document;
	for (int i = 0; i < 300; i++)
		document.push_back(make_value(random, 4));
	std::string text = document.dump(2);
	size_t sum = 0;
	for (int round = atoi(argv[2]); round--;) {
		json parsed = json::parse(text);
		sum += parsed.dump().size() + (parsed == document) + json::to_cbor(parsed).size();
	}
	printf("%zu\n", sum);
}
