#include "profile/secret_text.h"

#include <string.h>

#include "profile/secret_names.h"
#include "profile/secrets.h"

#define BLANKS " \t\r\n"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-"
/* Bounds each search, so that the time stays linear in the length of the word. */
#define MAX_USER_AND_PASSWORD 4096
#define MIN_TOKEN_LENGTH 24

/* Finds a secret at or after `at`. It sets `*end`, from where the search goes on. */
typedef const char *secret_finder(const char *word, const char *at, const char **end);

static void mask_all(GString *word, secret_finder *find)
{
	g_autoptr(GString) masked = g_string_new(NULL);
	const char *at = word->str;
	for (const char *start, *end; (start = find(word->str, at, &end)); at = end)
		g_string_append(g_string_append_len(masked, at, start - at), SECRETS_MASK);
	g_string_assign(word, g_string_append(masked, at)->str);
}

static const char *find_any(const char *at, const char *characters)
{
	for (size_t i = 0; i < MAX_USER_AND_PASSWORD && !strchr(characters, *at); i++)
		at++;
	return at;
}

static const char *find_url_password(const char *word, const char *at, const char **end)
{
	while ((at = strstr(at, "://"))) {
		at += strlen("://");
		const char *colon = find_any(at, ":/?#[" BLANKS);
		if (*colon != ':')
			continue;
		const char *password = colon + 1;
		const char *path = find_any(password, "/?#" BLANKS);
		/* People leave a password's / and # unescaped, but host:80/a@b holds none. */
		if (!memchr(password, '@', path - password) &&
		    (path == password || password + strspn(password, G_CSET_DIGITS) < path)) {
			const char *sign = find_any(password, "@" BLANKS);
			path = *sign == '@' ? find_any(sign, "/?#" BLANKS) : path;
		}
		*end = memrchr(password, '@', path - password);
		if (*end && *end > password)
			return password;
	}
	return NULL;
}

static const char *find_go_password(const char *word, const char *at, const char **end)
{
	for (const char *from = at; (at = strchr(at, '@')); at++) {
		if (strncmp(at, "@tcp(", strlen("@tcp(")) &&
		    strncmp(at, "@unix(", strlen("@unix(")))
			continue;
		const char *start = at;
		while (start > from && !g_ascii_isspace(start[-1]))
			start--;
		const char *colon = memchr(start, ':', at - start);
		if (colon && !strncmp(colon, "://", strlen("://")))
			colon = memchr(colon + 1, ':', at - colon - 1);
		from = *end = at;
		if (colon && colon + 1 < at)
			return colon + 1;
	}
	return NULL;
}

void secret_text_mask_urls(GString *word)
{
	mask_all(word, find_url_password);
	mask_all(word, find_go_password);
}

size_t secret_text_scheme_length(const char *value)
{
	static const char *const schemes[] = { "bearer", "basic", "token", "digest", "negotiate" };
	for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
		size_t length = strlen(schemes[i]);
		if (!g_ascii_strncasecmp(value, schemes[i], length) && strchr(" ", value[length]))
			return length + strspn(value + length, " ");
	}
	return 0;
}

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

static const char *find_closing(const char *at, char quote)
{
	for (; *at && *at != quote; at++)
		at += *at == '\\' && at[1];
	return at;
}

/* A value may hold the separator of its list too, so it ends only where another NAME= starts. */
static const char *find_next_pair(const char *at, const char *separators, const char *stops)
{
	for (; *at && !strchr(stops, *at); at++) {
		if (!strchr(separators, *at))
			continue;
		size_t length = strspn(at + 1, *at == ';' ? NAME_CHARACTERS " " : NAME_CHARACTERS);
		if (length && at[1 + length] == '=')
			break;
	}
	return at;
}

static const char *find_assigned(const char *word, const char *name, const char *value,
				 const char **end)
{
	char before = name > word ? name[-1] : 0;
	if (before && is_quote(*value)) {
		*end = find_closing(value + 1, *value);
		return value + 1;
	}
	if (!before)
		*end = find_next_pair(value, *name == '-' ? "" : " ;&", "");
	else if (before == ';')
		*end = find_next_pair(value, ";", "");
	else if (before == '?' || before == '&')
		*end = find_next_pair(value, "&", BLANKS);
	else if (before == '=')
		*end = find_next_pair(value, ",;&", "");
	else
		*end = find_next_pair(value, before == ',' ? "," : ";&", BLANKS);
	return value;
}

/* After `"password":`, or after a header's name, which starts a word, a line or a quotation. */
static const char *find_labelled(const char *word, const char *name, bool is_name_quoted,
				 const char *value, const char **end)
{
	char before = name > word ? name[-1] : 0;
	bool is_header = !before || before == '=' || before == '\n' || is_quote(before) ||
			 !g_ascii_strncasecmp(name, "authorization", strlen("authorization"));
	/* Without a blank, `secret:latest` is more likely an image or a host. */
	if (!is_name_quoted && *value != ' ' && !memchr(name, '-', value - name) &&
	    !g_ascii_isupper(*name) && !secret_text_scheme_length(value))
		is_header = false;
	value += strspn(value, " ");
	*end = value;
	if (is_quote(*value)) {
		*end = find_closing(value + 1, *value);
		return value + 1;
	}
	if (is_name_quoted) {
		*end += strspn(value, G_CSET_DIGITS);
	} else if (is_header) {
		value += secret_text_scheme_length(value);
		*end = value +
		       strcspn(value, (char[]){ '\r', '\n', is_quote(before) ? before : 0, 0 });
	}
	return value;
}

static bool is_known_token(const char *text, size_t length)
{
	static const char *const prefixes[] = { "ghp_",	       "gho_",	  "ghs_",     "ghu_",
						"github_pat_", "glpat-",  "xoxb-",    "xoxp-",
						"sk_live_",    "sk-ant-", "sk-proj-", "eyJhbGci" };
	for (size_t i = 0; length >= MIN_TOKEN_LENGTH && i < G_N_ELEMENTS(prefixes); i++) {
		if (!strncmp(text, prefixes[i], strlen(prefixes[i])))
			return true;
	}
	return false;
}

static const char *find_named_value(const char *word, const char *at, const char **end)
{
	while (*(at += strcspn(at, NAME_CHARACTERS))) {
		const char *name = at;
		size_t length = strspn(name, NAME_CHARACTERS);
		*end = at += length;
		if (is_known_token(name, length))
			return name;
		bool is_name_quoted = is_quote(*at) && name > word && name[-1] == *at;
		const char *sign = at + is_name_quoted;
		sign += strspn(sign, " ");
		bool is_spaced = sign > at + is_name_quoted;
		if ((*sign != '=' && *sign != ':') || !secret_name_matches(name, length, sign + 1))
			continue;
		const char *value = sign + 1 + (is_spaced ? strspn(sign + 1, " ") : 0);
		const char *start = *sign == '='
					    ? find_assigned(word, name, value, end)
					    : find_labelled(word, name, is_name_quoted, value, end);
		if (*end > start)
			return start;
	}
	return NULL;
}

void secret_text_mask_values(GString *word)
{
	mask_all(word, find_named_value);
}
