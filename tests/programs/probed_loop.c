/* Spends nearly all its time in the probes on a function that it calls through a pointer. */
static volatile int sink;

static void work(void)
{
	sink++;
}

static void (*volatile pointer)(void) = work;

int main(void)
{
	for (int i = 0; i < 30000; i++)
		pointer();
	return 0;
}
