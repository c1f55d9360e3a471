#include "compat/oprofile/xml.h"

#include <glib.h>

#include "text/text.h"

void op_xml_attribute(FILE *out, const char *name, const char *value)
{
	g_autofree char *printable = text_printable(value);
	g_autofree char *escaped = g_markup_escape_text(printable, -1);
	fprintf(out, " %s=\"%s\"", name, escaped);
}
