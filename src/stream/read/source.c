#include "stream/read/source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/decompress.h"
#include "base/file.h"
#include "stream/read/decompress_limits.h"

enum { MIN_HEAD = 16, HEAD_READ_SIZE = 512, PIPE_SIZE = 1 << 20 };
#define CHUNK_SIZE (128 * KIB)

static size_t read_stored(struct byte_source *s, void *into, size_t size, uint64_t offset)
{
	struct reel_error err;

	for (;;) {
		ssize_t got = s->stored_size ? pread(s->fd, into, size, s->base + offset)
					     : read(s->fd, into, size);

		if (got >= 0) {
			s->stored_done = offset + got;
			return got;
		}
		if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = s->fd, .events = POLLIN }, 1, -1);
		} else if (errno != EINTR) {
			error_set(&err, REEL_SYSTEM, errno, offset, "read failed");
			return report_fatal(&s->errors, &err);
		}
	}
}

static size_t read_wrapped(struct byte_source *s, void *into, size_t room, uint64_t offset)
{
	struct reel_error err;

	while (!s->has_ended) {
		size_t size = room;

		if (!decompressor_run(s->wrapper, &s->wrapped_rest, into, &size, &err) ||
		    !check_decompress_limits(s->stored_done,
					     (struct decompressed_totals){ .bytes = offset },
					     &err)) {
			s->has_ended = true;
			if (err.status == REEL_CORRUPT)
				report_damage(&s->errors, offset + size,
					      "its %s stream is corrupt (%s)", s->wrapper_format,
					      err.message);
			else
				report_fatal(&s->errors, &err);
		}
		if (size)
			return size;
		if (s->has_ended || cursor_left(&s->wrapped_rest))
			continue;
		size = read_stored(s, s->wrapped, CHUNK_SIZE, s->stored_done);
		s->wrapped_rest = cursor_over(s->wrapped, size, false);
		s->has_ended = !size;
		s->errors.is_truncated |= !size && !decompressor_at_end(s->wrapper);
	}
	return 0;
}

size_t source_read(struct byte_source *s, void *into, size_t size, uint64_t offset)
{
	if (offset >= s->size)
		return 0;
	size = MIN(size, MIN(s->size - offset, 1024 * MIB));
	if (offset >= s->head_size)
		return s->wrapper ? read_wrapped(s, into, size, offset)
				  : read_stored(s, into, size, offset);
	size = MIN(size, s->head_size - offset);
	memcpy(into, s->head + offset, size);
	return size;
}

bool source_read_all(struct byte_source *s, void *into, size_t size, uint64_t offset)
{
	for (size_t done = 0, got; done < size; done += got)
		if (!(got = source_read(s, (uint8_t *)into + done, size - done, offset + done)))
			return false;
	return true;
}

static void read_head(struct byte_source *s, size_t min)
{
	size_t max = MAX(min, (size_t)HEAD_READ_SIZE);

	for (size_t got = 1; got && s->head_size < min; s->head_size += got)
		got = source_read(s, s->head + s->head_size, max - s->head_size, s->head_size);
}

struct cursor source_peek(struct byte_source *s, size_t size)
{
	size = MIN(size, MAX_HEAD_SIZE);
	read_head(s, size);
	return cursor_over(s->head, MIN(size, s->head_size), false);
}

static bool unwrap(struct byte_source *s, struct reel_error *err)
{
	s->wrapped = allocate(CHUNK_SIZE, 1, err);
	s->wrapper = s->wrapped ? decompressor_new(s->head, s->head_size, err) : NULL;
	if (!s->wrapper)
		return false;
	s->wrapped_rest =
		cursor_over(memcpy(s->wrapped, s->head, s->head_size), s->head_size, false);
	s->size = UNKNOWN_SIZE;
	s->head_size = 0;
	read_head(s, MIN_HEAD);
	return true;
}

struct byte_source *source_open(int fd, const char *name, struct reel_error *err)
{
	struct byte_source *s = NEW(struct byte_source, err);
	off_t base = lseek(fd, 0, SEEK_CUR);
	struct stat status;

	if (!s) {
		close(fd);
		return NULL;
	}
	*s = (struct byte_source){ .fd = fd, .size = UNKNOWN_SIZE, .errors.name = name };
	if (!(s->head = malloc(MAX_HEAD_SIZE))) {
		fail_no_memory(err);
		source_close(s);
		return NULL;
	}
	if (base >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_size > base) {
		s->base = base;
		s->modified = status.st_mtime;
		s->size = s->stored_size = status.st_size - base;
	}
	/* A larger pipe buffer means fewer wakeups, and fewer stalls for the recorder. */
	if (!s->stored_size && fcntl(fd, F_GETPIPE_SZ) < PIPE_SIZE)
		fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
	read_head(s, MIN_HEAD);
	s->wrapper_format = compression_name(s->head, s->head_size);
	if (!s->wrapper_format || unwrap(s, err))
		return s;
	source_close(s);
	return NULL;
}

void source_close(struct byte_source *s)
{
	if (!s)
		return;
	close(s->fd);
	decompressor_free(s->wrapper);
	free(s->wrapped);
	free(s->head);
	free(s);
}

bool source_make_seekable(struct byte_source *s, struct reel_error *err)
{
	if (s->size != UNKNOWN_SIZE)
		return true;
	SCOPED_FREE uint8_t *chunk = allocate(CHUNK_SIZE, 1, err);
	SCOPED_CLOSE int copy = chunk ? open_scratch(err) : -1;
	uint64_t size = 0;

	if (copy < 0)
		return false;
	for (size_t got; (got = source_read(s, chunk, CHUNK_SIZE, size)); size += got) {
		if (!write_all(copy, chunk, got)) {
			fail_errno(err, "cannot copy %s to a temporary file", s->errors.name);
			return advise(err, "set TMPDIR to a directory with more free space");
		}
	}
	close(s->fd);
	decompressor_free(MOVE(s->wrapper));
	s->fd = move_fd(&copy);
	s->base = 0;
	s->size = s->stored_size = size;
	return true;
}
