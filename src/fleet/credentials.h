/* The secret that a store asks for: one line of USER:PASSWORD, or a bearer token. */
#pragma once

#include "os/error.h"

#define CREDENTIALS_VARIABLE "TALLY_CREDENTIALS"

/* All zero if there are none. */
struct credentials {
	char *header;	  /* "Authorization: ..." */
	char *secrets[2]; /* the forms in which a server might repeat it */
};

/* From the file, or else the environment. */
bool credentials_init(struct credentials *credentials, const char *path, GError **error);
void credentials_deinit(struct credentials *credentials);

/* Blanks them out of a server's words. */
void credentials_hide(const struct credentials *credentials, GString *text);
