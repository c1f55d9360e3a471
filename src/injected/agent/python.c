#include "injected/agent/python.h"

#include "injected/agent/hooks_python.h"

void python_adopt(void)
{
	struct python_runtime told = process.shared->python;
	uint64_t address = told.address;
	if (!address || process.python.address)
		return;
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
