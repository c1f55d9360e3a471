/* The process's Python interpreter, of which the recorder tells in the shared memory. */
#pragma once

#include "injected/agent/places.h"

/* Both need the lock. The first is due whenever the recorder may have come to know of one. */
void python_adopt(void);
void python_notice_unmapping(struct address_range range);
