#include "viewer/web_files.h"

#include <string.h>

#include "viewer/web_texts.h"

const struct web_file web_files[] = { WEB_TEXTS{ 0 } };

const char *web_files_find(const char *name)
{
	const struct web_file *file = web_files;
	while (file->name && strcmp(file->name, name) != 0)
		file++;
	return file->text;
}
