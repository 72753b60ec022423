#include "symbol/elf/compressed.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/decompress.h"
#include "base/file.h"
#include "base/system.h"
#include "symbol/store/section_cache.h"

enum {
	METHOD_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack */
	/* This is the best ratio that zlib can reach. No real section comes near it with any
	 * method. */
	MAX_RATIO = 1032,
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
		/* A legacy .zdebug section starts with "ZLIB" and a big-endian size. */
		c->swap = BYTE_ORDER != BIG_ENDIAN;
		header = (struct compression_header){ .method = ELFCOMPRESS_ZLIB,
						      .size = take_u64(c) };
	}
	return header;
}

/* It is zeroed if it is implausible. */
static struct compression_header read_compression_header(const struct elf_file *elf,
							 const struct elf_section *section)
{
	SCOPED_BUFFER header = { 0 };

	if (section->size > elf->size ||
	    !elf_read_bytes(elf, section->offset, MIN(section->size, sizeof(Elf64_Chdr)), &header))
		return (struct compression_header){ 0 };
	struct cursor c = elf_cursor(elf, &header);
	struct compression_header found = take_compression_header(&c, elf, section);

	return !c.failed && found.size / MAX_RATIO <= section->size
		       ? found
		       : (struct compression_header){ 0 };
}

uint64_t uncompressed_size(const struct elf_file *elf, const struct elf_section *section)
{
	return read_compression_header(elf, section).size;
}

/* libdeflate is faster than zlib, and every worker may be waiting for this section. */
static bool inflate_whole(struct cursor compressed, uint8_t *into, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool ok = inflater && libdeflate_zlib_decompress(inflater, compressed.data + compressed.at,
							 cursor_left(&compressed), into, size,
							 NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return ok;
}

static bool decompress_afresh(const struct elf_file *elf, const struct elf_section *section,
			      uint8_t *into, size_t size)
{
	SCOPED_BUFFER compressed = { 0 };

	if (!elf_read_bytes(elf, section->offset, section->size, &compressed))
		return false;
	struct cursor c = elf_cursor(elf, &compressed);
	/* The size is only a claim, so no more is taken than a real section would need. */
	prefault(into, MIN(size, 8 * compressed.size));
	uint32_t method = take_compression_header(&c, elf, section).method;
	if (method == METHOD_ZSTD)
		return ZSTD_decompress(into, size, c.data + c.at, cursor_left(&c)) == size;
	return method == ELFCOMPRESS_ZLIB && inflate_whole(c, into, size);
}

bool decompress_section(const struct elf_file *elf, const struct elf_section *section,
			uint8_t *into, size_t size, bool may_map)
{
	uint32_t adler;

	if (read_compression_header(elf, section).method != ELFCOMPRESS_ZLIB ||
	    !elf_pread(elf, section->offset + section->size - sizeof adler, sizeof adler,
		       (uint8_t *)&adler))
		return decompress_afresh(elf, section, into, size);
	const struct section_key key = { elf, section->offset, size, be32toh(adler) };

	enum section_lookup found = section_cache_read(&key, into, may_map);

	if (found != SECTION_ABSENT)
		return found == SECTION_FOUND;
	if (!decompress_afresh(elf, section, into, size))
		return false;
	section_cache_write(&key, into);
	return true;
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
	return decompress_afresh(elf, section, into->data, size);
}

int decompress_to_memfd(const struct buffer *compressed)
{
	SCOPED_BUFFER plain = { 0 };
	struct reel_error err;

	if (!compressed->size ||
	    !decompress_all(cursor_over(compressed->data, compressed->size, false),
			    compressed->size * MAX_RATIO, &plain, &err))
		return -1;
	SCOPED_CLOSE int fd = memfd_create("decompressed", MFD_CLOEXEC);
	return fd >= 0 && write_all(fd, plain.data, plain.size) ? move_fd(&fd) : -1;
}
