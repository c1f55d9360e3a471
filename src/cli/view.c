/* tally view: serves a profile to the browser. */
#include "cli/cli.h"

int cli_view(int argc, char **argv)
{
	cli_say("the viewer is not built yet");
	return CLI_ERROR;
}
