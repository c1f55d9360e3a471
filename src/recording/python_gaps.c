#include "recording/python_gaps.h"

#define NOTABLE_MISSES 20
#define NOTABLE_PERCENT 5

void python_gaps_conclude(struct recording *recording, uint32_t row, struct live_python *python,
			  const char *reason)
{
	struct python_counts counts = python->counts;
	python->counts = (struct python_counts){ 0 };
	bool is_notable = counts.missed >= NOTABLE_MISSES &&
			  counts.missed / NOTABLE_PERCENT > counts.found / (100 - NOTABLE_PERCENT);
	if (!row || !(is_notable || python->obstacle))
		return;
	recording_warn_of_gap(
		recording,
		(struct gap){ .kind = GAP_PARTLY_RECORDED,
			      .process = row,
			      .subject = profile_process(recording->profile, row)->name,
			      .reason = python->obstacle ?: reason
						?: "its Python frames could not be read, so many stacks have only native ones" });
}
