#include "runtimes/python/codes.h"

#include <string.h>

#include "runtimes/python/lines.h"

/* How Python holds the bytes of a path that are not UTF-8. */
#define FIRST_ESCAPE 0xdc80
#define LAST_ESCAPE 0xdcff

struct known_code {
	uint8_t digest[16];
	/* not in the key */
	uint32_t function; /* 0 if it is hidden */
	uint32_t first_line;
	GArray *lines;
};

struct known_line {
	uint32_t function;
	uint32_t line;
	/* not in the key */
	uint64_t location;
};

struct python_codes {
	struct profile *profile;
	struct table codes;
	struct table lines;
};

struct python_codes *python_codes_new(struct profile *profile)
{
	struct python_codes *codes = g_new(struct python_codes, 1);
	codes->profile = profile;
	table_init(&codes->codes, sizeof(struct known_code), offsetof(struct known_code, function));
	table_init(&codes->lines, sizeof(struct known_line), offsetof(struct known_line, location));
	return codes;
}

void python_codes_free(struct python_codes *codes)
{
	table_for_each(id, &codes->codes)
		g_array_unref(((struct known_code *)table_row(&codes->codes, id))->lines);
	table_deinit(&codes->codes);
	table_deinit(&codes->lines);
	g_free(codes);
}

char *python_codes_text(const struct python_bytes *part, const uint8_t *bytes)
{
	GString *text = g_string_new(NULL);
	size_t width = CLAMP(part->width, 1, sizeof(gunichar));
	for (size_t at = 0; at + width <= part->size; at += width) {
		gunichar character = 0;
		memcpy(&character, bytes + at, width);
		if (character >= FIRST_ESCAPE && character <= LAST_ESCAPE)
			g_string_append_c(text, (char)character);
		else
			g_string_append_unichar(text,
						g_unichar_validate(character) ? character : '?');
	}
	return g_string_free(text, false);
}

static uint32_t add_function(struct profile *profile, const char *name, const char *path,
			     uint32_t line)
{
	struct function function = {
		.name = *name ? name : PROFILE_UNKNOWN_NAME,
		.image = profile_add_image(
			profile, (struct image){ PROFILE_PYTHON_NAME, .kind = IMAGE_SCRIPT }),
		.source = *path ? profile_add_source(profile, (struct source){ path }) : 0,
		.line = line,
	};
	return profile_add_function(profile, function);
}

/* The interpreter pushes frames of its own, such as the one that checks what __init__ returns. */
static bool is_hidden(const GArray *lines, const char *name, const char *path)
{
	return lines->len <= 1 && !python_lines_find(lines, 0) && g_str_equal(name, path);
}

uint32_t python_codes_add(struct python_codes *codes, unsigned minor,
			  const struct python_code *code, const uint8_t *contents)
{
	const struct python_bytes *parts = code->parts;
	const uint8_t *file = contents + parts[PYTHON_NAME].size;
	const uint8_t *table = file + parts[PYTHON_FILE].size;
	const uint32_t shape[] = { minor, code->first_line, parts[PYTHON_NAME].size,
				   parts[PYTHON_FILE].size };
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
	g_checksum_update(checksum, (const uint8_t *)shape, sizeof(shape));
	g_checksum_update(checksum, contents, table - contents + parts[PYTHON_LINES].size);
	struct known_code known = { .first_line = MAX(code->first_line, 0) };
	g_checksum_get_digest(checksum, known.digest, &(size_t){ sizeof(known.digest) });
	uint32_t number = table_find(&codes->codes, &known);
	if (number)
		return number;

	g_autofree char *name = python_codes_text(&parts[PYTHON_NAME], contents);
	g_autofree char *path = python_codes_text(&parts[PYTHON_FILE], file);
	known.lines = python_lines_decode(minor, code->first_line, table, parts[PYTHON_LINES].size);
	if (!*name || !is_hidden(known.lines, name, path))
		known.function = add_function(codes->profile, name, path, known.first_line);
	return table_intern(&codes->codes, &known);
}

static uint32_t locate(struct python_codes *codes, uint32_t function, uint32_t line)
{
	struct known_line *known = table_row(
		&codes->lines,
		table_intern(&codes->lines, &(struct known_line){ function, .line = line }));
	if (!known->location) {
		struct profile *profile = codes->profile;
		const struct function *row = profile_function(profile, function);
		struct location location = {
			.image = row->image,
			.frame = profile_add_frame(
				profile, (struct frame){ function, row->source, .line = line }),
		};
		known->location = table_append(&profile->tables[PROFILE_LOCATIONS], &location);
	}
	return known->location;
}

uint32_t python_codes_locate(struct python_codes *codes, uint32_t number, int32_t offset)
{
	if (!number)
		return locate(codes, add_function(codes->profile, "", "", 0), 0);
	const struct known_code *code = table_row(&codes->codes, number);
	if (!code->function)
		return 0;
	return locate(codes, code->function,
		      offset < 0 ? code->first_line : python_lines_find(code->lines, offset));
}

uint32_t python_codes_gil(struct python_codes *codes)
{
	return locate(codes, add_function(codes->profile, PROFILE_GIL_NAME, "", 0), 0);
}
