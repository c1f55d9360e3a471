/*
 * A name is read as words, and the last one says what the value is: --db-password is a password,
 * and --password-file is a file.
 */
#include "profile/secret_names.h"

#include <glib.h>
#include <string.h>

#define MAX_NAME_LENGTH 128

/* These also count at the end of a longer word, as in PGPASSWORD. */
static const char *const endings[] = {
	"password", "passwd",	 "passphrase",	  "passcode",	 "secret",	"token",
	"apikey",   "accesskey", "secretkey",	  "authkey",	 "privatekey",	"storepass",
	"keypass",  "sshpass",	 "authorization", "bearer",	 "requirepass", "masterauth",
	"dbpass",   "rootpw",	 "credential",	  "credentials", NULL,
};
static const char *const whole_words[] = { "pass", "pwd", "pw",	 "passin", "passout",
					   "psk",  "jwt", "otp", "cookie", NULL };
/* Other keys are for sorting, or name a file. */
static const char *const kinds_of_key[] = {
	"api",	  "access",  "secret", "private", "auth",    "encryption",   "license",
	"master", "signing", "app",    "account", "session", "subscription", "shared",
	"hmac",	  "aes",     "admin",  "service", NULL,
};
/* After these the name is a switch or a count, as in --no-password, or a language model's. */
static const char *const harmless_before[] = {
	"no",  "ask", "prompt", "skip",	 "use",	   "with",   "without", "show",	   "print",
	"max", "min", "num",	"per",	 "eos",	   "bos",    "pad",	"unk",	   "stop",
	"one", "two", "multi",	"first", "second", "single", "enable",	"disable", NULL,
};
/* These leave the meaning to the word before them, as in DB_PASSWORD_PROD. */
static const char *const qualifiers[] = { "value", "string", "base",	   "hex",  "hash",
					  "old",   "new",    "production", "prod", "staging",
					  "dev",   "test",   NULL };

/* In lower case and without numbers at their ends, from db-password2 or dbPassword. */
static GPtrArray *split_name(const char *name, size_t length)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
	for (size_t start = 0, end; start < length; start = MAX(end, start + 1)) {
		for (end = start; end < length && g_ascii_isalpha(name[end]); end++) {
			if (end > start && g_ascii_islower(name[end - 1]) &&
			    g_ascii_isupper(name[end]))
				break;
		}
		if (end > start)
			g_ptr_array_add(words,
					g_ascii_strdown(name + start, (gssize)(end - start)));
	}
	return words;
}

static bool has_secret_ending(const char *word)
{
	for (const char *const *ending = endings; *ending; ending++) {
		if (g_str_has_suffix(word, *ending))
			return true;
	}
	return false;
}

bool secret_name_matches(const char *name, size_t length, const char *value)
{
	size_t excess = length - MIN(length, MAX_NAME_LENGTH);
	g_autoptr(GPtrArray) words = split_name(name + excess, length - excess);
	size_t count = words->len;
	while (count && g_strv_contains(qualifiers, words->pdata[count - 1]))
		count--;
	const char *last = count ? words->pdata[count - 1] : "";
	const char *before = count > 1 ? words->pdata[count - 2] : "";
	if (g_strv_contains(harmless_before, before))
		return false;
	if (g_str_equal(last, "key"))
		return g_strv_contains(kinds_of_key, before);
	/* The shell's folder, an encoder's `-pass 2`, and a method such as --auth=trust. */
	if (g_str_equal(last, "pwd") && count == 1)
		return *value != '/';
	if (g_str_equal(last, "pass"))
		return !g_ascii_isdigit(*value) || value[1];
	if (g_str_equal(last, "auth"))
		return *name != '-' || memchr(value, ':', strnlen(value, MAX_NAME_LENGTH));
	return g_strv_contains(whole_words, last) || has_secret_ending(last);
}
