/* Keeps the agent in the programs that this one runs, whatever environment it gives them. */
#pragma once

void hooks_exec_prepare(void);
