/* Spins in code from which no caller can be found: its own, or with an argument a generated copy.
 */
#include <string.h>
#include <sys/mman.h>

__asm__(".text\n"
	"dead_end: push %rbp; mov %rsp, %rdx; xor %ebp, %ebp; and $-256, %rsp; push $0\n"
	"1: dec %edi; jnz 1b\n"
	"mov %rdx, %rsp; pop %rbp; ret\n");
void dead_end(int count);

int main(int argc, char **argv)
{
	void *copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*spin)(int) = argc > 1 ? memcpy(copy, dead_end, 32) : (void *)dead_end;
	spin(100000000);
	return 0;
}
