#include "stream/read/input_file.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "stream/read/file_header.h"
#include "stream/read/location.h"

#define READ_SIZE (128 * KIB)

enum {
	MIN_GZIP_SIZE = 18, /* its header and trailer */
	MAX_DEFLATE_RATIO = 1032,
};

_Static_assert(MAX_PEEK_SIZE <= MAX_HEAD_SIZE, "peeked bytes are kept in the source's head");

struct input_file {
	struct input_location location;
	struct byte_source *source;
};

struct input_file *input_file_open(const char *path, struct reel_error *err)
{
	struct input_file *file = NEW(struct input_file, err);

	if (file && (file->source = input_location_open(&file->location, path, err)))
		return file;
	input_file_close(file);
	return NULL;
}

void input_file_close(struct input_file *file)
{
	if (!file)
		return;
	source_close(file->source);
	input_location_free(&file->location);
	free(file);
}

const char *input_file_name(const struct input_file *file)
{
	return file->location.name;
}

time_t input_file_mtime(const struct input_file *file)
{
	return file->source->modified;
}

bool input_file_is_recording(const struct input_file *file)
{
	return file->location.directory || has_perf_magic(file->source);
}

struct cursor input_file_peek(struct input_file *file, size_t size)
{
	return source_peek(file->source, MIN(size, MAX_PEEK_SIZE));
}

/* Inflates a regular file of one gzip member in a single call, which is much faster than streaming.
 * Returns false for any other input; the streaming decoder then reads it, or says what is wrong. */
static bool inflate_at_once(const struct byte_source *source, size_t max_size, struct buffer *into)
{
	size_t stored_size = source->stored_size, used;

	if (!source->wrapper_format || strcmp(source->wrapper_format, "gzip") != 0 ||
	    source->stored_size < MIN_GZIP_SIZE || source->stored_size > max_size)
		return false;
	SCOPED_FREE uint8_t *stored = malloc(stored_size);

	if (!stored || pread(source->fd, stored, stored_size, source->base) != (ssize_t)stored_size)
		return false;
	/* A member ends with its uncompressed size. */
	size_t size = le32toh(load_u32(stored + stored_size - sizeof(uint32_t), false));

	if (size > max_size || size / MAX_DEFLATE_RATIO > stored_size)
		return false;
	uint8_t *room = buffer_room(into, size);
	struct libdeflate_decompressor *inflater = room ? libdeflate_alloc_decompressor() : NULL;
	bool ok = inflater &&
		  libdeflate_gzip_decompress_ex(inflater, stored, stored_size, room, size, &used,
						NULL) == LIBDEFLATE_SUCCESS &&
		  used == stored_size;

	libdeflate_free_decompressor(inflater);
	if (ok)
		into->size += size;
	return ok;
}

static bool fail_too_large(const struct input_file *file, size_t max_size, struct reel_error *err)
{
	bool in_mib = max_size >= MIB && max_size % MIB == 0;

	fail(err, REEL_UNSUPPORTED, "%.300s is larger than the limit of %" PRIu64 " %s%s",
	     input_file_name(file), (uint64_t)(in_mib ? max_size / MIB : max_size),
	     in_mib ? "MiB" : "bytes", file->source->wrapper_format ? " when decompressed" : "");
	return advise(err, "split it into smaller files, and pass them all");
}

static bool check_complete(const struct byte_source *source, struct reel_error *err)
{
	if (source->errors.is_fatal || source->errors.damaged_places) {
		*err = source->errors.first;
		return false;
	}
	if (!source->errors.is_truncated)
		return true;
	fail_corrupt(err, source->stored_done, "%.300s: the %s stream is truncated",
		     source->errors.name, source->wrapper_format);
	return advise(err, "if it is a copy, copy it again");
}

bool input_file_read_all(struct input_file *file, size_t max_size, struct buffer *into,
			 struct reel_error *err)
{
	struct byte_source *source = file->source;

	if (source->size != UNKNOWN_SIZE && source->size > max_size)
		return fail_too_large(file, max_size, err);
	if (inflate_at_once(source, max_size, into))
		return true;
	for (uint64_t offset = 0;;) {
		size_t size = source->size == UNKNOWN_SIZE ? READ_SIZE : source->size - offset;
		uint8_t *room = buffer_room(into, size);

		if (!room)
			return fail_no_memory(err);
		if (!(size = source_read(source, room, size, offset)))
			return check_complete(source, err);
		if ((offset += size) > max_size)
			return fail_too_large(file, max_size, err);
		into->size += size;
	}
}

bool input_file_fail_unknown(struct input_file *file, struct reel_error *err)
{
	return fail_no_header(file->source, err);
}

struct byte_source *input_file_source(struct input_file *file)
{
	return file->source;
}

struct input_location *input_file_location(struct input_file *file)
{
	return &file->location;
}
