#pragma once

struct lent_environment {
	char **own;
	char **ours; /* NULL if the program's own will do */
};

/* Around a call in which the C library runs the shell. */
struct lent_environment hooks_exec_lend_environment(void);
void hooks_exec_take_environment_back(struct lent_environment lent);
