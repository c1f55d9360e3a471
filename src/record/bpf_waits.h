/* The recorder's side of injected/bpf/waits.h. */
#pragma once

#include "record/capture_bpf.h"
#include "record/stack_walker.h"

struct bpf_waits;

/* `period` is the least time that a sample of short waits stands for. */
struct bpf_waits *bpf_waits_new(struct recording *recording, struct capture_bpf *capture,
				struct stack_walker *walker, int64_t period);
void bpf_waits_free(struct bpf_waits *waits);

/* Returns how its stack turned out. */
enum cut_reason bpf_waits_add(struct bpf_waits *waits, const struct live_thread *thread,
			      struct captured_sample *captured);

/* The same for a wake-up. `thread` is NULL if the one that was running is not recorded. */
enum cut_reason bpf_waits_add_wake(struct bpf_waits *waits, struct live_thread *thread,
				   struct captured_sample *captured);

/* After each drain. Lengthens the period while there are too many samples. */
void bpf_waits_pace(struct bpf_waits *waits);
