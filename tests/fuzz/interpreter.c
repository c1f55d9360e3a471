/* Compiled for seeds, with -DMINOR=N: what Tally looks for in the file of CPython 3.N. */
#define TEXT(number) #number
#define CACHE_TAG(minor) "cpython-3" TEXT(minor)

struct allocator {
	void *context;
	void *others[3];
	void (*free)(void *context, void *block);
};

#if MINOR >= 10
__attribute__((section(".PyRuntime")))
#endif
struct {
	unsigned long table[128];
	struct allocator allocators[2];
} _PyRuntime = {
#if MINOR == 13
	/* The cookie, the version, and the offsets that have to be plausible. */
	{ 0x7970677562656478, 0x030d00f0, [21] = 8,
	  16, [29] = 8, [31] = 56, [33] = 70, [35] = 112, [37] = 128, 136, [65] = 16,
	  32, [68] = 32, [70] = 40 }
#endif
};

#if MINOR >= 12
#define MEMORY_ALLOCATOR _PyRuntime.allocators[0]
#define OBJECT_ALLOCATOR _PyRuntime.allocators[1]
#else
__attribute__((visibility("hidden"))) struct allocator memory_allocator, object_allocator;
#define MEMORY_ALLOCATOR memory_allocator
#define OBJECT_ALLOCATOR object_allocator
#endif

const char cache_tag[] = CACHE_TAG(MINOR);

__attribute__((cold)) int fail(int code);
int step(int code);
void PyMem_Free(void *block);
void PyObject_Free(void *block);
int _PyEval_EvalFrameDefault(int code);
int PyEval_EvalFrameEx(int code);

void PyMem_Free(void *block)
{
	MEMORY_ALLOCATOR.free(MEMORY_ALLOCATOR.context, block);
}

void PyObject_Free(void *block)
{
	OBJECT_ALLOCATOR.free(OBJECT_ALLOCATOR.context, block);
}

int _PyEval_EvalFrameDefault(int code)
{
	while ((code = step(code))) {
		if (code < 0)
			code = fail(code) + fail(1);
	}
	return code;
}

int PyEval_EvalFrameEx(int code)
{
	return _PyEval_EvalFrameDefault(code) + 1;
}
