/* Text for XML. */
#pragma once

#include <stdio.h>

/* Prints ` NAME="VALUE"`, whatever bytes the value has. */
void op_xml_attribute(FILE *out, const char *name, const char *value);
