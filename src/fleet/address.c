#include "fleet/address.h"

#include <string.h>

#include "text/quantity.h"

#define MAX_URL_LENGTH 8192
#define MAX_PORT 65535
#define PUSH_TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define READ_TIMEOUT (10 * G_TIME_SPAN_MINUTE)
#define PYROSCOPE_MAX_AGE G_TIME_SPAN_HOUR
#define DEFAULT_DATABASE "tally"
#define ANY_USE (ADDRESS_TO_PUSH | ADDRESS_TO_READ)
#define ANY_KIND (-1)

static const struct scheme {
	const char *prefix;
	enum address_kind kind;
	const char *protocol;
	unsigned port;
} schemes[] = {
	{ "clickhouse+http://", ADDRESS_CLICKHOUSE, "http", 8123 },
	{ "clickhouse+https://", ADDRESS_CLICKHOUSE, "https", 8443 },
	{ "pyroscope+http://", ADDRESS_PYROSCOPE, "http", 4040 },
	{ "pyroscope+https://", ADDRESS_PYROSCOPE, "https", 443 },
};

enum parameter_type {
	PARAMETER_TEXT,
	PARAMETER_NAME, /* goes into SQL or a header */
	PARAMETER_TIME,
	PARAMETER_LIST,
};

#define MEMBER(name) offsetof(struct address, name)

static const struct parameter {
	const char *name;
	int kind;
	enum address_use uses;
	enum parameter_type type;
	size_t offset;
} parameters[] = {
	{ "cluster", ADDRESS_CLICKHOUSE, ANY_USE, PARAMETER_NAME, MEMBER(cluster) },
	{ "tenant", ADDRESS_PYROSCOPE, ANY_USE, PARAMETER_NAME, MEMBER(tenant) },
	{ "max-age", ADDRESS_PYROSCOPE, ANY_USE, PARAMETER_TIME, MEMBER(max_age) },
	{ "credentials-file", ANY_KIND, ANY_USE, PARAMETER_TEXT, MEMBER(credentials_file) },
	{ "ca-file", ANY_KIND, ANY_USE, PARAMETER_TEXT, MEMBER(ca_file) },
	{ "timeout", ANY_KIND, ANY_USE, PARAMETER_TIME, MEMBER(timeout) },
	{ "label", ANY_KIND, ADDRESS_TO_READ, PARAMETER_LIST, MEMBER(labels) },
	{ "since", ANY_KIND, ADDRESS_TO_READ, PARAMETER_TEXT, MEMBER(since) },
	{ "until", ANY_KIND, ADDRESS_TO_READ, PARAMETER_TEXT, MEMBER(until) },
};

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

bool address_is_url(const char *text)
{
	return strstr(text, "://") && matches("^[A-Za-z][-+.A-Za-z0-9]*://", text) &&
	       !g_file_test(text, G_FILE_TEST_EXISTS);
}

void address_free(struct address *address)
{
	char *texts[] = { address->name,
			  address->database,
			  address->cluster,
			  address->tenant,
			  address->credentials_file,
			  address->ca_file,
			  address->since,
			  address->until };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	g_strfreev(address->servers);
	g_ptr_array_unref(address->labels);
	g_free(address);
}

static bool set_parameter(struct address *address, const struct parameter *parameter,
			  const char *value, GError **error)
{
	void *member = (char *)address + parameter->offset;
	if (!value || !*value)
		return error_set(error, 0, "its parameter %s has no value, or a wrong %% in it",
				 parameter->name);
	if (parameter->type == PARAMETER_TIME)
		return quantity_parse_duration(value, member) ||
		       error_set(error, 0, "its %s is not a time such as 30s or 2h",
				 parameter->name);
	if (parameter->type == PARAMETER_NAME && !matches("^[-.\\w]{1,150}$", value))
		return error_set(error, 0, "its %s may hold only letters, digits, _, - and .",
				 parameter->name);
	if (parameter->type == PARAMETER_LIST) {
		g_ptr_array_add(address->labels, g_strdup(value));
	} else {
		g_free(*(char **)member);
		*(char **)member = g_strdup(value);
	}
	return true;
}

static bool parse_parameter(struct address *address, enum address_use use, char *pair,
			    GError **error)
{
	const char *name = strsep(&pair, "=");
	g_autofree char *value = g_uri_unescape_string(pair, NULL);
	g_autoptr(GString) known = g_string_new(NULL);
	for (const struct parameter *row = parameters; row < parameters + G_N_ELEMENTS(parameters);
	     row++) {
		if (!(row->uses & use) ||
		    (row->kind != ANY_KIND && row->kind != (int)address->kind))
			continue;
		if (g_str_equal(name, row->name))
			return set_parameter(address, row, value, error);
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", row->name);
	}
	return error_set(error, 0, "it has an unknown parameter; here there are %s", known->str);
}

/* Leaves in `path` what leads to the server's root, as behind a proxy. */
static bool parse_path(struct address *address, char *path, GError **error)
{
	if (!matches("^[-.~/\\w]*$", path))
		return error_set(error, 0, "its path may hold only letters, digits and _-.~/");
	while (g_str_has_suffix(path, "/"))
		path[strlen(path) - 1] = '\0';
	char *last = strrchr(path, '/');
	if (address->kind == ADDRESS_CLICKHOUSE)
		address->database = g_strdup(last ? last + 1 : DEFAULT_DATABASE);
	if (last && (address->database || g_str_equal(last, "/ingest")))
		*last = '\0';
	return !address->database || matches("^[A-Za-z_]\\w*$", address->database) ||
	       error_set(error, 0, "the name of its database may hold only letters, digits and _");
}

static bool parse_servers(struct address *address, const struct scheme *scheme, const char *list,
			  const char *path, GError **error)
{
	address->servers = g_strsplit(list, ",", -1);
	if (!*address->servers)
		return error_set(error, 0, "it names no host");
	for (char **server = address->servers; *server; server++) {
		g_autofree char *host = g_strdup(*server);
		char *colon = g_str_has_suffix(host, "]") ? NULL : strrchr(host, ':');
		guint64 port = scheme->port;
		if (!matches("^(\\[[:.[:xdigit:]]+\\]|[-.\\w]+)(:\\d+)?$", host) ||
		    (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 1, MAX_PORT, &port, NULL)))
			return error_set(error, 0, "expected HOST or HOST:PORT after the //");
		if (colon)
			*colon = '\0';
		g_free(*server);
		*server = g_strdup_printf("%s://%s:%u%s", scheme->protocol, host, (unsigned)port,
					  path);
	}
	return true;
}

static const struct scheme *find_scheme(const char *url, enum address_use use, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
		if (!g_str_has_prefix(url, schemes[i].prefix))
			continue;
		if (use == ADDRESS_TO_PUSH || schemes[i].kind == ADDRESS_CLICKHOUSE)
			return &schemes[i];
		error_set(error, 0,
			  "Tally only pushes to Pyroscope; read there with its own tools");
		return NULL;
	}
	error_set(error, 0, "it must start with clickhouse+http://%s, or the same with https",
		  use == ADDRESS_TO_PUSH ? " or pyroscope+http://" : "");
	return NULL;
}

static bool parse(struct address *address, const char *url, enum address_use use, GError **error)
{
	const struct scheme *scheme = find_scheme(url, use, error);
	if (!scheme)
		return false;
	if (strlen(url) > MAX_URL_LENGTH)
		return error_set(error, 0, "it is over the limit of %d bytes", MAX_URL_LENGTH);
	address->kind = scheme->kind;
	address->name = g_strndup(url, strcspn(url, "?"));
	if (strchr(address->name, '@') || matches("[?&](user|password)=", url))
		return error_set(
			error, 0,
			"others could read the credentials in it; put them in TALLY_CREDENTIALS, or in a file that ?credentials-file= names");
	const char *rest = address->name + strlen(scheme->prefix);
	g_autofree char *hosts = g_strndup(rest, strcspn(rest, "/"));
	g_autofree char *path = g_strdup(rest + strlen(hosts));
	if (!parse_path(address, path, error) ||
	    !parse_servers(address, scheme, hosts, path, error))
		return false;
	g_auto(GStrv) pairs = g_strsplit(strchr(url, '?') ? strchr(url, '?') + 1 : "", "&", -1);
	for (char **pair = pairs; *pair; pair++) {
		if (**pair && !parse_parameter(address, use, *pair, error))
			return false;
	}
	return address->timeout >= G_TIME_SPAN_SECOND ||
	       error_set(error, 0, "its timeout must be at least 1s");
}

struct address *address_parse(const char *url, enum address_use use, GError **error)
{
	AUTO(address) address = g_new0(struct address, 1);
	address->labels = g_ptr_array_new_with_free_func(g_free);
	address->timeout = use == ADDRESS_TO_PUSH ? PUSH_TIMEOUT : READ_TIMEOUT;
	address->max_age = PYROSCOPE_MAX_AGE;
	if (parse(address, url, use, error))
		return g_steal_pointer(&address);
	g_prefix_error(error, "cannot use the URL: ");
	return NULL;
}
