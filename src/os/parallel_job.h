/*
 * Tells whether we are one of the tasks of a launcher such as make -j or mpirun. Those tasks follow
 * each other within moments, and none of them means to replace another's profile.
 */
#pragma once

#include <stdbool.h>

#define PARALLEL_JOB_SETTING "parallel-job"

/* "JOB/TASK", for the caller to free; NULL if no such launcher is among our ancestors. */
char *parallel_job_identify(void);

/* Whether both, of which either may be NULL, are different tasks of one job. */
bool parallel_job_are_siblings(const char *left, const char *right);
