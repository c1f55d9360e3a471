/* A server whose workers write titles over their arguments, as PostgreSQL's do. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static char *area;
static size_t area_size;

static void set_title(const char *title)
{
	strncpy(area, title, area_size);
}

/* Gives each engine a cost, and the recorder time to look, however loaded the machine is. */
static void work(int milliseconds)
{
	void *volatile block = __builtin_malloc(1000);
	__builtin_free(block);
	spin(milliseconds);
}

int main(int argc, char **argv)
{
	area = argv[0];
	area_size = argv[argc - 1] + strlen(argv[argc - 1]) - area;
	if (!fork()) {
		work(10);
		prctl(PR_SET_NAME, "renamed");
		set_title("shop: alice starting");
		work(10);
		set_title("shop: alice SELECT");
		work(200);
		set_title("shop: alice idle");
		work(20);
		return 0;
	}
	if (!fork()) {
		set_title("shop: bob db://bob:hunter2@db/shop");
		work(100);
		return 0;
	}
	if (!fork()) {
		/* This takes away the option before a password, and leaves the password. */
		work(10);
		memset(area, 0, argv[2] - area);
		strcpy(area, "shop: careless");
		work(100);
		return 0;
	}
	while (wait(NULL) > 0)
		continue;
}
