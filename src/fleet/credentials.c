#include "fleet/credentials.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fleet/failure.h"

#define MAX_SIZE 16384
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The name stays out of the message, in case the secret itself was given in its place. */
static GString *read_file(const char *path, GError **error)
{
	char content[MAX_SIZE + 1];
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t size = fd < 0 ? -1 : pread(fd, content, sizeof(content), 0);
	if (size < 0)
		error_set(error, FAILURE_OF_SETUP, "cannot read the credentials-file: %s",
			  errno == ESPIPE ? "it is a pipe, but is read anew after each failure"
					  : g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return size < 0 ? NULL : g_string_new_len(content, size);
}

static void trim(GString *text)
{
	if (g_str_has_prefix(text->str, BYTE_ORDER_MARK))
		g_string_erase(text, 0, strlen(BYTE_ORDER_MARK));
	g_string_erase(text, 0, (gssize)strspn(text->str, " \t\r\n"));
	while (text->len && g_ascii_isspace(text->str[text->len - 1]))
		g_string_truncate(text, text->len - 1);
}

static bool is_one_line(const GString *text)
{
	for (size_t i = 0; i < text->len; i++) {
		if (g_ascii_iscntrl(text->str[i]))
			return false;
	}
	return text->len;
}

bool credentials_init(struct credentials *credentials, const char *path, GError **error)
{
	*credentials = (struct credentials){ 0 };
	const char *variable = g_getenv(CREDENTIALS_VARIABLE);
	if (!path && (!variable || !*variable))
		return true;
	g_autoptr(GString) line = path ? read_file(path, error) : g_string_new(variable);
	if (!line)
		return false;
	bool fits = line->len <= MAX_SIZE;
	trim(line);
	if (!fits || !is_one_line(line))
		return error_set(
			error, FAILURE_OF_SETUP,
			"cannot use %s: expected one line of USER:PASSWORD or a token, in at most 16 KiB of UTF-8",
			path ? "the credentials-file" : CREDENTIALS_VARIABLE);
	const char *colon = strchr(line->str, ':');
	credentials->secrets[0] =
		colon ? g_base64_encode((guchar *)line->str, line->len) : g_strdup(line->str);
	credentials->secrets[1] = colon && colon[1] ? g_strdup(colon + 1) : NULL;
	credentials->header = g_strdup_printf("Authorization: %s %s", colon ? "Basic" : "Bearer",
					      credentials->secrets[0]);
	return true;
}

void credentials_deinit(struct credentials *credentials)
{
	g_clear_pointer(&credentials->header, g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(credentials->secrets); i++)
		g_clear_pointer(&credentials->secrets[i], g_free);
}

void credentials_hide(const struct credentials *credentials, GString *text)
{
	for (size_t i = 0; i < G_N_ELEMENTS(credentials->secrets) && credentials->secrets[i]; i++)
		g_string_replace(text, credentials->secrets[i], "***", 0);
}
