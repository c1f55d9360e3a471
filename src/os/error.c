#include "os/error.h"

GQuark error_domain(void)
{
	return g_quark_from_static_string("tally");
}

bool error_set(GError **error, int code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(TALLY_ERROR, code, format, arguments));
	va_end(arguments);
	return false;
}
