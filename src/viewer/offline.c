#include "viewer/offline.h"

#include <libdeflate.h>

#include "viewer/answers.h"
#include "viewer/web_files.h"

/* In index.html, around what refers to other files. */
#define LINKS_START "<!-- links -->"
#define LINKS_END "<!-- end of links -->"
#define COMPRESSION_LEVEL 6

static void print_base64(const void *data, size_t size, FILE *out)
{
	g_autofree char *text = g_base64_encode(data, size);
	fputs(text, out);
}

/* A module in a data: URL cannot import by a relative path, so an import map names them all. */
static char *make_import_map(void)
{
	json_t *imports = json_object();
	for (const struct web_file *file = web_files; file->name; file++) {
		if (!g_str_has_suffix(file->name, ".js"))
			continue;
		g_autoptr(GString) code = g_string_new(file->text);
		g_string_replace(code, " from \"./", " from \"", 0);
		g_autofree char *encoded = g_base64_encode((uint8_t *)code->str, code->len);
		json_object_set_new(imports, file->name,
				    json_sprintf("data:text/javascript;base64,%s", encoded));
	}
	g_autoptr(json_t) map = json_pack("{so}", "imports", imports);
	return json_dumps(map, 0);
}

static void print_hash(const char *script, FILE *out)
{
	uint8_t digest[32];
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	g_checksum_update(checksum, (const uint8_t *)script, -1);
	g_checksum_get_digest(checksum, digest, &(size_t){ sizeof(digest) });
	fputs(" 'sha256-", out);
	print_base64(digest, sizeof(digest), out);
	fputc('\'', out);
}

static void print_code(FILE *out)
{
	static const char start[] = "import \"main.js\";";
	g_autofree char *map = make_import_map();
	fputs("<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src data:; img-src data:; base-uri 'none'; form-action 'none'; script-src data:",
	      out);
	print_hash(map, out);
	print_hash(start, out);
	fprintf(out,
		"\">\n<script type=\"importmap\">%s</script>\n<script type=\"module\">%s</script>\n",
		map, start);
	for (const struct web_file *file = web_files; file->name; file++) {
		if (!g_str_has_suffix(file->name, ".css"))
			continue;
		fputs("<link rel=\"stylesheet\" href=\"data:text/css;charset=utf-8;base64,", out);
		print_base64(file->text, strlen(file->text), out);
		fputs("\">\n", out);
	}
}

/* Nothing of the profile stands in the page as text, so no name can end an element. */
static bool print_answer(struct viewer_session *session, answer_function *make,
			 const char *parameters, const char *key, FILE *out, GError **error)
{
	g_autoptr(GBytes) answer = answers_make(make, session, parameters, error);
	if (!answer)
		return false;
	size_t size;
	const void *data = g_bytes_get_data(answer, &size);
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	size_t room = libdeflate_gzip_compress_bound(compressor, size);
	g_autofree void *packed = g_malloc(room);
	size = libdeflate_gzip_compress(compressor, data, size, packed, room);
	libdeflate_free_compressor(compressor);
	fprintf(out, "<script type=\"application/gzip\" data-answer=\"%s\">", key);
	print_base64(packed, size, out);
	fputs("</script>\n", out);
	return true;
}

/* The page finds an answer by its question, its variant and the place of its metric in the list. */
static bool print_variant(struct viewer_session *session, uint32_t metric, const char *name,
			  const char *variant, FILE *out, GError **error)
{
	g_autofree char *key = g_strdup_printf("%s %s %u", name, variant, metric - 1);
	return print_answer(session, answers_find(name), variant, key, out, error);
}

static bool print_answers_of(struct viewer_session *session, uint32_t metric, FILE *out,
			     GError **error)
{
	static const char *const questions[][2] = {
		{ "timeline", "" }, { "flame", "" },	       { "calls", "" },
		{ "listings", "" }, { "listings", "total=1" }, { "listings", "asm=1" },
	};
	size_t count = G_N_ELEMENTS(questions) - (session->setup.search->reach == REACH_NOWHERE);
	for (size_t i = 0; i < count; i++) {
		if (!print_variant(session, metric, questions[i][0], questions[i][1], out, error))
			return false;
	}
	for (enum grouping by = 0; grouping_names[by]; by++) {
		g_autofree char *variant = g_strconcat("by=", grouping_names[by], NULL);
		if (answers_can_carry(by) &&
		    !print_variant(session, metric, "table", variant, out, error))
			return false;
	}
	return true;
}

bool offline_write(struct viewer_session *session, FILE *out, GError **error)
{
	const char *page = web_files_find("index.html");
	fwrite(page, 1, strstr(page, LINKS_START) - page, out);
	print_code(out);
	const struct profile *profile = session->profiles[SIDE_ALL];
	if (!print_answer(session, answer_overview, "", "overview", out, error) ||
	    !print_answer(session, answer_samples, "own=0", "samples", out, error))
		return false;
	table_for_each(metric, &profile->tables[PROFILE_METRICS]) {
		session->setup.metric = profile_metric(profile, metric)->name;
		if (!print_answers_of(session, metric, out, error))
			return false;
	}
	fputs(strstr(page, LINKS_END) + strlen(LINKS_END), out);
	return true;
}
