/* What is asked of the pages of large blocks. The recorder looks at those of the live ones. */
#pragma once

#include "injected/agent/ledger.h"

/* Before the ledger hears of it. */
void large_block_begin(const void *block, union agent_block entry);

/* For any block of a page or more, before it is freed. */
void large_block_end(struct thread *thread, const void *block, union agent_block entry);
