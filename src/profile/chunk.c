#include "profile/chunk.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define CHUNK_MAGIC "\xc7TLY"
#define COMPRESSION_LEVEL 1

/* The header has a checksum of its own, so the search for the next chunk stays linear. */
struct chunk_header {
	char magic[4] __attribute__((nonstring));
	uint16_t type;
	uint16_t flags;
	uint32_t size;
	uint32_t content_checksum;
	uint32_t header_checksum;
};

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

static uint32_t checksum(const void *bytes, size_t size)
{
	return crc32_z(0, bytes, size);
}

static uint32_t header_checksum(const struct chunk_header *header)
{
	return checksum(header, offsetof(struct chunk_header, header_checksum));
}

void chunk_put_file_header(GByteArray *out)
{
	uint32_t version = FILE_VERSION;
	g_byte_array_append(out, (const uint8_t *)FILE_MAGIC, FILE_MAGIC_SIZE);
	g_byte_array_append(out, (const uint8_t *)&version, sizeof(version));
}

void chunk_put(GByteArray *out, uint16_t type, uint16_t flags, GBytes *compressed)
{
	size_t size;
	const uint8_t *content = g_bytes_get_data(compressed, &size);
	struct chunk_header header = {
		.magic = CHUNK_MAGIC,
		.type = type,
		.flags = flags,
		.size = size,
		.content_checksum = checksum(content, size),
	};
	header.header_checksum = header_checksum(&header);
	g_byte_array_append(out, (const uint8_t *)&header, sizeof(header));
	g_byte_array_append(out, content, size);
}

static void seek_magic(struct cursor *cursor)
{
	const uint8_t *next =
		memmem(cursor->at, cursor_left(cursor), CHUNK_MAGIC, strlen(CHUNK_MAGIC));
	cursor->at = next ? next : cursor->end;
}

enum chunk_status chunk_next(struct cursor *cursor, struct chunk *chunk)
{
	struct chunk_header header;
	const uint8_t *start = cursor_bytes(cursor, sizeof(header));
	if (!start)
		return CHUNK_CUT_SHORT;
	memcpy(&header, start, sizeof(header));
	if (header.header_checksum != header_checksum(&header)) {
		cursor->at = start + 1;
		seek_magic(cursor);
		return CHUNK_DAMAGED;
	}

	const uint8_t *content = cursor_bytes(cursor, header.size);
	if (!content)
		return CHUNK_CUT_SHORT;
	*chunk = (struct chunk){ header.type, header.flags, content, header.size };
	bool intact = header.content_checksum == checksum(content, header.size);
	return intact ? CHUNK_GOOD : CHUNK_DAMAGED;
}

static bool append_read(GByteArray *out, int fd, off_t offset, size_t size)
{
	size_t start = out->len;
	g_byte_array_set_size(out, start + size);
	return pread(fd, out->data + start, size, offset) == (ssize_t)size;
}

GBytes *chunk_read_some(int fd, uint64_t types)
{
	GByteArray *out = g_byte_array_new();
	if (!append_read(out, fd, 0, FILE_HEADER_SIZE))
		return g_byte_array_free_to_bytes(g_byte_array_set_size(out, 0));
	struct chunk_header header;
	for (off_t at = FILE_HEADER_SIZE;
	     pread(fd, &header, sizeof(header), at) == sizeof(header) &&
	     header.header_checksum == header_checksum(&header);
	     at += (off_t)(sizeof(header) + header.size)) {
		if (header.type >= 64 || !(types >> header.type & 1))
			continue;
		size_t size = out->len;
		if (size + header.size > CHUNK_MAX_PAYLOAD ||
		    !append_read(out, fd, at, sizeof(header) + header.size)) {
			g_byte_array_set_size(out, size);
			break;
		}
	}
	return g_byte_array_free_to_bytes(out);
}

static void free_compressor(void *compressor)
{
	ZSTD_freeCCtx(compressor);
}

/* Most chunks of a flush are small, and to set one up costs as much as to compress them. */
static ZSTD_CCtx *own_compressor(void)
{
	static GPrivate compressor = G_PRIVATE_INIT(free_compressor);
	if (!g_private_get(&compressor))
		g_private_set(&compressor, ZSTD_createCCtx());
	if (!g_private_get(&compressor))
		g_error("cannot compress: out of memory");
	return g_private_get(&compressor);
}

GBytes *chunk_compress(const GByteArray *payload)
{
	size_t capacity = ZSTD_compressBound(payload->len);
	void *frame = g_malloc(capacity);
	size_t size = ZSTD_compressCCtx(own_compressor(), frame, capacity, payload->data,
					payload->len, COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		g_error("cannot compress: %s", ZSTD_getErrorName(size));
	return g_bytes_new_take(g_realloc(frame, size), size);
}

GBytes *chunk_decompress(const void *frame, size_t size)
{
	unsigned long long payload_size = ZSTD_getFrameContentSize(frame, size);
	if (payload_size > CHUNK_MAX_PAYLOAD)
		return NULL;
	g_autofree void *payload = g_malloc(payload_size);
	if (ZSTD_decompress(payload, payload_size, frame, size) != payload_size)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&payload), payload_size);
}
