/* What Tally puts into pprof files, and reads back, where the format has no field for it. */
#pragma once

#include <formats/pprof.pb-c.h>

/* Labels that name a sample's thread. */
#define PPROF_PID_LABEL "pid"
#define PPROF_TID_LABEL "tid"
#define PPROF_THREAD_LABEL "thread_name"

/* Comments, which pprof does not show if they start with '#'. */
#define PPROF_METRIC_COMMENT "#tally metric " /* then "RULE SAMPLED UNIT\tNAME" */
#define PPROF_COMMAND_COMMENT "#tally command "
#define PPROF_LOST_COMMENT "#tally lost "	/* only in files from before gaps */
#define PPROF_ALIASES_COMMENT "#tally aliases " /* then "ID ALIASES", for a function */
#define PPROF_NOTE_COMMENT "Note: "
#define PPROF_MAXIMUM_COMMENT "Sums mean nothing for this maximum: "
