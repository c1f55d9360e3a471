#include "formats/unpack.h"

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "text/span.h"

#define STEP_SIZE (1 << 20)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define MAX_WINDOW_BITS 30 /* of xz and zstd, whose data says how much memory to take */
#define MAX_LAYERS 2	   /* pprof's files are packed already */

enum progress {
	GOING,
	ENDED,
	DAMAGED,
	WINDOW_TOO_LARGE,
};

union stream {
	z_stream gzip;
	bz_stream bzip2;
	lzma_stream xz;
	ZSTD_DStream *zstd;
};

struct codec {
	const char *name;
	bool (*detect)(struct span input);
	void (*begin)(union stream *stream);
	/* Uses up some of `input` and of the `room` at `output`. */
	enum progress (*step)(union stream *stream, struct span *input, char *output,
			      unsigned *room);
	void (*end)(union stream *stream);
};

static bool gzip_detect(struct span input)
{
	return span_starts(input, "\x1f\x8b");
}

static void gzip_begin(union stream *stream)
{
	inflateInit2(&stream->gzip, GZIP_WINDOW_BITS);
}

static enum progress gzip_step(union stream *stream, struct span *input, char *output,
			       unsigned *room)
{
	z_stream *gzip = &stream->gzip;
	gzip->next_in = (Bytef *)input->start;
	gzip->avail_in = MIN(span_length(*input), UINT_MAX);
	gzip->next_out = (Bytef *)output;
	gzip->avail_out = *room;
	int status = inflate(gzip, Z_NO_FLUSH);
	input->start = (const char *)gzip->next_in;
	*room = gzip->avail_out;
	if (status == Z_STREAM_END)
		return ENDED;
	return status == Z_OK || status == Z_BUF_ERROR ? GOING : DAMAGED;
}

static void gzip_end(union stream *stream)
{
	inflateEnd(&stream->gzip);
}

static bool bzip2_detect(struct span input)
{
	if (!span_take(&input, "BZh") || span_empty(input))
		return false;
	input.start++;
	return span_starts(input, "1AY&SY") || span_starts(input, "\x17rE8P\x90");
}

static void bzip2_begin(union stream *stream)
{
	BZ2_bzDecompressInit(&stream->bzip2, 0, 0);
}

static enum progress bzip2_step(union stream *stream, struct span *input, char *output,
				unsigned *room)
{
	bz_stream *bzip2 = &stream->bzip2;
	bzip2->next_in = (char *)input->start;
	bzip2->avail_in = MIN(span_length(*input), UINT_MAX);
	bzip2->next_out = output;
	bzip2->avail_out = *room;
	int status = BZ2_bzDecompress(bzip2);
	input->start = bzip2->next_in;
	*room = bzip2->avail_out;
	if (status == BZ_STREAM_END)
		return ENDED;
	return status == BZ_OK ? GOING : DAMAGED;
}

static void bzip2_end(union stream *stream)
{
	BZ2_bzDecompressEnd(&stream->bzip2);
}

static bool xz_detect(struct span input)
{
	return span_starts(input, "\3757zXZ");
}

static void xz_begin(union stream *stream)
{
	/* A failure shows at the first step. */
	G_GNUC_UNUSED lzma_ret status =
		lzma_stream_decoder(&stream->xz, UINT64_C(1) << MAX_WINDOW_BITS, 0);
}

static enum progress xz_step(union stream *stream, struct span *input, char *output, unsigned *room)
{
	lzma_stream *xz = &stream->xz;
	xz->next_in = (const uint8_t *)input->start;
	xz->avail_in = span_length(*input);
	xz->next_out = (uint8_t *)output;
	xz->avail_out = *room;
	lzma_ret status = lzma_code(xz, LZMA_RUN);
	input->start = (const char *)xz->next_in;
	*room = xz->avail_out;
	if (status == LZMA_STREAM_END)
		return ENDED;
	if (status == LZMA_MEMLIMIT_ERROR)
		return WINDOW_TOO_LARGE;
	return status == LZMA_OK || status == LZMA_BUF_ERROR ? GOING : DAMAGED;
}

static void xz_end(union stream *stream)
{
	lzma_end(&stream->xz);
}

/* pzstd starts with a frame that is to be skipped. */
static bool zstd_detect(struct span input)
{
	uint32_t magic = 0;
	memcpy(&magic, input.start, MIN(span_length(input), sizeof(magic)));
	magic = GUINT32_FROM_LE(magic);
	return magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void zstd_begin(union stream *stream)
{
	stream->zstd = ZSTD_createDStream();
	ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_BITS);
}

static enum progress zstd_step(union stream *stream, struct span *input, char *output,
			       unsigned *room)
{
	ZSTD_inBuffer in = { .src = input->start, .size = span_length(*input) };
	ZSTD_outBuffer out = { .dst = output, .size = *room };
	size_t status = ZSTD_decompressStream(stream->zstd, &out, &in);
	input->start += in.pos;
	*room -= out.pos;
	if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
		return WINDOW_TOO_LARGE;
	if (ZSTD_isError(status))
		return DAMAGED;
	return status ? GOING : ENDED;
}

static void zstd_end(union stream *stream)
{
	ZSTD_freeDStream(stream->zstd);
}

static const struct codec codecs[] = {
	{ "gzip", gzip_detect, gzip_begin, gzip_step, gzip_end },
	{ "bzip2", bzip2_detect, bzip2_begin, bzip2_step, bzip2_end },
	{ "xz", xz_detect, xz_begin, xz_step, xz_end },
	{ "zstd", zstd_detect, zstd_begin, zstd_step, zstd_end },
};

struct unpacker {
	const struct codec *codec;
	const char *start;
	struct span input;
	GString *output;
	size_t max_size;
};

static size_t size_limit(const struct unpacker *unpacker)
{
	size_t used = unpacker->input.start - unpacker->start;
	return CLAMP(used * UNPACK_MAX_RATIO, UNPACK_FREE_SIZE, unpacker->max_size);
}

/* Returns GOING if the input ran out or the output reached its limit. */
static enum progress unpack_stream(struct unpacker *unpacker)
{
	GString *output = unpacker->output;
	union stream stream;
	memset(&stream, 0, sizeof(stream));
	unpacker->codec->begin(&stream);
	enum progress progress = GOING;
	for (unsigned room = 0; progress == GOING && (!room || !span_empty(unpacker->input)) &&
				output->len <= size_limit(unpacker);) {
		size_t size = output->len;
		room = STEP_SIZE;
		g_string_set_size(output, size + room);
		progress =
			unpacker->codec->step(&stream, &unpacker->input, output->str + size, &room);
		g_string_truncate(output, output->len - room);
	}
	unpacker->codec->end(&stream);
	return progress;
}

static bool unpack_all(struct unpacker *unpacker, const char *name, bool *cut_short, GError **error)
{
	/* Packed files may be joined. Like their own tools, ignore anything else at the end. */
	enum progress progress = ENDED;
	while (progress == ENDED && unpacker->codec->detect(unpacker->input)) {
		progress = unpack_stream(unpacker);
		/* xz allows zeros between them. */
		while (!span_empty(unpacker->input) && !*unpacker->input.start)
			unpacker->input.start++;
	}
	if (progress == WINDOW_TOO_LARGE)
		return error_set(
			error, 0,
			"cannot read %s: unpacking it takes more than the limit of 1 GiB of "
			"memory; if you trust it, unpack it first with %s -d",
			name, unpacker->codec->name);
	if (unpacker->output->len > size_limit(unpacker))
		return error_set(error, 0,
				 "cannot read %s: it expands past the limit of %zu MiB; if you "
				 "trust it, unpack it first with %s -d",
				 name, size_limit(unpacker) >> 20, unpacker->codec->name);
	*cut_short |= progress == GOING;
	if (progress == DAMAGED || (progress == GOING && !unpacker->output->len))
		return error_set(error, 0, "cannot read %s: its %s data is damaged%s", name,
				 unpacker->codec->name, progress == GOING ? " or cut short" : "");
	return true;
}

static GBytes *unpack_layer(GBytes *content, const char *name, size_t max_size, bool *cut_short,
			    GError **error)
{
	struct span input = span_of_text(content);
	for (size_t i = 0; i < G_N_ELEMENTS(codecs); i++) {
		if (!codecs[i].detect(input))
			continue;
		g_autoptr(GString) output = g_string_new(NULL);
		struct unpacker unpacker = { &codecs[i], input.start, input, output, max_size };
		if (!unpack_all(&unpacker, name, cut_short, error))
			return NULL;
		return g_string_free_to_bytes(g_steal_pointer(&output));
	}
	return g_bytes_ref(content);
}

GBytes *unpack(GBytes *content, const char *name, size_t max_size, bool *cut_short, GError **error)
{
	*cut_short = false;
	/* The layers together may expand no more than one. */
	size_t ratio_limit = MAX(g_bytes_get_size(content) * UNPACK_MAX_RATIO, UNPACK_FREE_SIZE);
	GBytes *inner = g_bytes_ref(content);
	for (int layer = 0; inner && layer < MAX_LAYERS; layer++) {
		g_autoptr(GBytes) outer = inner;
		inner = unpack_layer(outer, name, MIN(max_size, ratio_limit), cut_short, error);
	}
	return inner;
}
