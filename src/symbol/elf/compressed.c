#include "symbol/elf/compressed.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"

enum {
	METHOD_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack */
	/* zlib cannot do better, and no real section comes near it with any method. */
	MAX_RATIO = 1032,
	CHUNK = 64 * KIB,
	XZ_MEMORY = 256 * MIB,
};

struct compression_header {
	uint32_t method;
	uint64_t size;
};

static struct compression_header take_compression_header(struct cursor *c,
							 const struct elf_file *elf,
							 const struct elf_section *section)
{
	struct compression_header header = { .method = take_u32(c) };

	if (section->flags & SHF_COMPRESSED) {
		take_bytes(c, elf->is_64 ? 4 : 0);
		header.size = take_word(c, elf->is_64);
		take_word(c, elf->is_64); /* alignment */
	} else {
		/* The older form: "ZLIB", and a big-endian size. */
		c->swap = BYTE_ORDER != BIG_ENDIAN;
		header = (struct compression_header){ .method = ELFCOMPRESS_ZLIB,
						      .size = take_u64(c) };
	}
	return header;
}

uint64_t uncompressed_size(const struct elf_file *elf, const struct elf_section *section)
{
	SCOPED_BUFFER header = { 0 };

	if (section->size > elf->size ||
	    !elf_read_bytes(elf, section->offset, MIN(section->size, sizeof(Elf64_Chdr)), &header))
		return 0;
	struct cursor c = elf_cursor(elf, &header);
	uint64_t size = take_compression_header(&c, elf, section).size;
	return !c.failed && size / MAX_RATIO <= section->size ? size : 0;
}

/* Every worker may be waiting for this, and zlib is slower. */
static bool inflate_whole(struct cursor compressed, uint8_t *into, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool ok = inflater && libdeflate_zlib_decompress(inflater, compressed.data + compressed.at,
							 cursor_left(&compressed), into, size,
							 NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return ok;
}

bool decompress_section(const struct elf_file *elf, const struct elf_section *section,
			uint8_t *into, size_t size)
{
	SCOPED_BUFFER compressed = { 0 };

	if (!elf_read_bytes(elf, section->offset, section->size, &compressed))
		return false;
	struct cursor c = elf_cursor(elf, &compressed);
	uint32_t method = take_compression_header(&c, elf, section).method;
	if (method == METHOD_ZSTD)
		return ZSTD_decompress(into, size, c.data + c.at, cursor_left(&c)) == size;
	return method == ELFCOMPRESS_ZLIB && inflate_whole(c, into, size);
}

bool elf_read_section(const struct elf_file *elf, const struct elf_section *section,
		      struct buffer *into)
{
	if (!(section->flags & SHF_COMPRESSED) && !starts_with(section->name, ".zdebug_"))
		return elf_read_bytes(elf, section->offset, section->size, into);

	uint64_t size = uncompressed_size(elf, section);
	into->size = 0;
	if (!buffer_extend(into, size))
		return false;
	into->data[size] = 0;
	return decompress_section(elf, section, into->data, size);
}

/* Each of these three unpacks at most `room` bytes to the file. */

static bool unpack_xz(const uint8_t *bytes, size_t size, int fd, uint64_t room, uint8_t *chunk)
{
	SCOPED(lzma_end) lzma_stream stream = { .next_in = bytes, .avail_in = size };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY, 0);

	while (status == LZMA_OK && stream.total_out < room) {
		stream.next_out = chunk;
		stream.avail_out = CHUNK;
		status = lzma_code(&stream, LZMA_FINISH);
		if (!write_all(fd, chunk, CHUNK - stream.avail_out))
			return false;
	}
	return status == LZMA_STREAM_END;
}

static bool unpack_gzip(const uint8_t *bytes, size_t size, int fd, uint64_t room, uint8_t *chunk)
{
	z_stream stream = { .next_in = (Bytef *)bytes, .avail_in = size };
	int status = inflateInit2(&stream, MAX_WBITS + 16);

	while (status == Z_OK && stream.total_out < room) {
		stream.next_out = chunk;
		stream.avail_out = CHUNK;
		status = inflate(&stream, Z_NO_FLUSH);
		if (!write_all(fd, chunk, CHUNK - stream.avail_out))
			status = Z_ERRNO;
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool unpack_zstd(const uint8_t *bytes, size_t size, int fd, uint64_t room, uint8_t *chunk)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { .src = bytes, .size = size };
	size_t wanted = 1;

	for (uint64_t done = 0; context && wanted && done < room; done += CHUNK) {
		ZSTD_outBuffer out = { .dst = chunk, .size = CHUNK };
		size_t status = ZSTD_decompressStream(context, &out, &in);

		if (ZSTD_isError(status) || !write_all(fd, chunk, out.pos))
			break;
		wanted = status;
	}
	ZSTD_freeDCtx(context);
	return !wanted;
}

int decompress_to_memfd(const uint8_t *bytes, size_t size)
{
	SCOPED_CLOSE int fd = memfd_create("unpacked", MFD_CLOEXEC);
	SCOPED_FREE uint8_t *chunk = malloc(CHUNK);

	if (fd < 0 || !chunk || !size)
		return -1;
	/* The first byte of their magic numbers tells them apart. */
	typeof(unpack_xz) *unpack = bytes[0] == 0xfd   ? unpack_xz
				    : bytes[0] == 0x1f ? unpack_gzip
						       : unpack_zstd;
	return unpack(bytes, size, fd, (uint64_t)size * MAX_RATIO, chunk) ? move_fd(&fd) : -1;
}
