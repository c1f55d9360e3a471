/* Compiled for seeds: a few kinds of frame, inlined calls, a stub and a mangled name. */
int elsewhere(char *bytes, int size);
int with_saved_registers(int count);
int with_realigned_stack(int size) __asm__("_ZN5shape4growEi");
void never_returning(void);

static inline int innermost(int value)
{
	return elsewhere(0, value) + 1;
}

static inline int inner(int value)
{
	return value % 3 ? innermost(value) * value : value;
}

int with_saved_registers(int count)
{
	int sum = 0;
	for (int i = 0; i < count; i++)
		sum += inner(i);
	return sum;
}

int with_realigned_stack(int size)
{
	_Alignas(64) char aligned[64];
	return elsewhere(aligned, size) + elsewhere(__builtin_alloca(size), size);
}

void never_returning(void)
{
	for (char bytes[200];;)
		elsewhere(bytes, sizeof(bytes));
}
