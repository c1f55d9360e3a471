/* Replaces two operators, which all the library's other forms must go on calling. */
#include <cstdio>
#include <cstdlib>
#include <new>

static int news, deletes;

void *operator new(size_t size)
{
	news++;
	return malloc(size);
}

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wsized-deallocation"
void operator delete(void *block) noexcept
{
	deletes++;
	free(block);
}

int main()
{
	void *volatile block = operator new[](1000);
	operator delete[](block);
	block = operator new(200, std::nothrow);
	operator delete(block, 200);
	printf("%d %d\n", news, deletes);
}
