#include "injected/shared/system.h"

long system_page_size = MIN_PAGE_SIZE;
