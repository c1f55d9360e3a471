/* Masks the secrets that one word shows by itself, whatever program it is given to. */
#pragma once

#include <glib.h>

/* The password in scheme://user:password@host, and in Go's user:password@tcp(host). */
void secret_text_mask_urls(GString *word);

/* NAME=VALUE anywhere in the word, a header, a member of a JSON object, and well-known tokens. */
void secret_text_mask_values(GString *word);

/* How much of a header's value is a scheme such as "Bearer", with the blanks after it. */
size_t secret_text_scheme_length(const char *value);
