#include "cli/cli.h"
int cli_record(int argc, char **argv)
{
	return CLI_RECORDER_ERROR;
}
