#include "injected/agent/python.h"

#include "injected/agent/hooks_python.h"

void python_adopt(void)
{
	uint64_t address = __atomic_load_n(&process.shared->python.address, __ATOMIC_ACQUIRE);
	if (!address || process.python.address)
		return;
	struct python_runtime told = process.shared->python;
	process.python_memo = process.python_memo ?: process_map(PYTHON_MEMO_SIZE);
	if (!process.python_memo ||
	    (!process.python_sites.slots_and_shift && !key_map_init(&process.python_sites)))
		return;
	told.address = 0;
	process.python = told;
	process.is_usual = false;
	__atomic_store_n(&process.python.address, address, __ATOMIC_RELEASE);
	hooks_python_install();
}

void python_notice_unmapping(struct address_range range)
{
	if (!range_holds(range, process.python.code.start))
		return;
	process.python.address = process.shared->python.address = 0;
	process.python_code_type = 0;
	process.python_era++;
	hooks_python_forget();
}
