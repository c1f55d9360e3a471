#include "count/processor.h"

#include "os/advice.h"
#include "os/error.h"

bool count_processor_check(GError **error)
{
	return error_set(error, 0,
			 "cannot count on AArch64: " ADVICE_NO_COUNTING
			 "; use tally record, or tally stat -e instructions");
}

uint32_t count_processor_level(void)
{
	return 0;
}

struct embedded_file count_processor_translator(void)
{
	return (struct embedded_file){ 0 };
}
