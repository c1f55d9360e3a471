#include "count/processor.h"

extern const char translator_object[], translator_object_end[];

bool count_processor_check(GError **error)
{
	return true;
}

uint32_t count_processor_level(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
			       __builtin_cpu_supports("bmi2")
		       ? 3
		       : 2;
}

struct embedded_file count_processor_translator(void)
{
	return (struct embedded_file){ "tally-translator", "", translator_object,
				       translator_object_end };
}
