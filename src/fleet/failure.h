/* What a failed push means for its file. These are codes of errors; any other blames the file. */
#pragma once

#include <errno.h>

#include "os/error.h"

enum failure {
	FAILURE_OF_FILE = 0,	       /* it will never be accepted, though others may be */
	FAILURE_UNEXPLAINED = EBADMSG, /* it was refused, perhaps not for good */
	FAILURE_PASSING = EAGAIN,      /* a later try may succeed */
	FAILURE_OF_SETUP = EPROTO,     /* no file is accepted until someone mends a setting */
};

static inline bool failure_blames_file(const GError *error)
{
	bool is_shortage = error->code == EMFILE || error->code == ENFILE || error->code == ENOMEM;
	return error->code != FAILURE_PASSING && error->code != FAILURE_OF_SETUP &&
	       error->code != FAILURE_UNEXPLAINED && !is_shortage;
}
