/* input_file: peeking at an input, then reading it as plain bytes or as a recording. */
#include <stdio.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "unit.h"

#include "base/file.h"
#include "format/encode.h"
#include "stream/read/reader.h"
#include "stream/write/file_sections.h"

enum { CONTENT_SIZE = 200000 }; /* more than one peek or one read */

static struct reel_error err;

/* Compresses well enough for all of it to fit in a pipe. */
static struct buffer make_content(size_t size)
{
	struct buffer content = { 0 };

	for (size_t i = 0; i < size; i++)
		put_u8(&content, 'a' + i / 1000 % 26);
	return content;
}

static void put_gzip(struct buffer *b, const uint8_t *bytes, size_t size)
{
	z_stream z = { .next_in = (uint8_t *)bytes, .avail_in = size, .avail_out = size + 100 };

	require(deflateInit2(&z, 6, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
	z.next_out = buffer_room(b, z.avail_out);
	require(deflate(&z, Z_FINISH) == Z_STREAM_END);
	b->size += z.total_out;
	deflateEnd(&z);
}

static struct input_file *open_bytes(const struct buffer *bytes, bool as_pipe)
{
	SCOPED_CLOSE int fd = as_pipe ? -1 : memfd_create("input", 0);
	SCOPED_CLOSE int write_end = -1;
	char path[32];
	int ends[2];

	if (as_pipe) {
		require(pipe(ends) == 0);
		fd = ends[0];
		write_end = ends[1];
	}
	require(write_all(as_pipe ? write_end : fd, bytes->data, bytes->size));
	snprintf(path, sizeof path, "/dev/fd/%d", fd);
	struct input_file *file = input_file_open(path, &err);

	require_ok(file, err);
	return file;
}

static void expect_content(const struct buffer *stored, bool as_pipe, const struct buffer *content)
{
	struct input_file *file = open_bytes(stored, as_pipe);
	struct cursor head = input_file_peek(file, SIZE_MAX);
	SCOPED_BUFFER all = { 0 };

	assert_false(input_file_is_recording(file));
	assert_int_equal(head.size, MIN(content->size, MAX_PEEK_SIZE));
	assert_memory_equal(head.data, content->data, head.size);
	put_u8(&all, '!');
	require_ok(input_file_read_all(file, content->size, &all, &err), err);
	assert_int_equal(all.size, 1 + content->size);
	assert_memory_equal(all.data + 1, content->data, content->size);
	input_file_close(file);
}

static void expect_error(const struct buffer *stored, size_t max_size, const char *message)
{
	for (int as_pipe = 0; as_pipe < 2; as_pipe++) {
		struct input_file *file = open_bytes(stored, as_pipe);
		SCOPED_BUFFER all = { 0 };

		assert_false(input_file_read_all(file, max_size, &all, &err));
		assert_non_null(strstr(err.message, message));
		input_file_close(file);
	}
}

TEST(peeking_consumes_nothing_under_any_wrapper)
{
	SCOPED_BUFFER content = make_content(CONTENT_SIZE);
	SCOPED_BUFFER small = make_content(3000);
	SCOPED_BUFFER gzip = { 0 };
	SCOPED_BUFFER two_members = { 0 };
	SCOPED_BUFFER zstd = { 0 };

	put_gzip(&gzip, content.data, content.size);
	put_gzip(&two_members, content.data, content.size / 2);
	put_gzip(&two_members, content.data + content.size / 2, content.size / 2);
	zstd.size = ZSTD_compress(buffer_room(&zstd, MIB), MIB, content.data, content.size, 1);
	expect_content(&content, false, &content);
	for (int as_pipe = 0; as_pipe < 2; as_pipe++) {
		expect_content(&small, as_pipe, &small);
		expect_content(&gzip, as_pipe, &content);
		expect_content(&two_members, as_pipe, &content);
		expect_content(&zstd, as_pipe, &content);
	}
}

TEST(one_byte_past_the_limit_is_refused)
{
	SCOPED_BUFFER content = make_content(3000);
	SCOPED_BUFFER gzip = { 0 };

	put_gzip(&gzip, content.data, content.size);
	expect_error(&content, 2999, "larger than the limit of 2999 bytes");
	expect_error(&gzip, 2999, "larger than the limit of 2999 bytes when decompressed");
}

TEST(a_bad_wrapper_is_reported_with_its_offset)
{
	SCOPED_BUFFER content = make_content(CONTENT_SIZE);
	SCOPED_BUFFER gzip = { 0 };

	put_gzip(&gzip, content.data, content.size);
	gzip.data[gzip.size - 8] ^= 1; /* the CRC */
	expect_error(&gzip, MIB, "its gzip stream is corrupt");
	assert_int_equal(err.offset, CONTENT_SIZE);
	gzip.size /= 2;
	expect_error(&gzip, MIB, "the gzip stream is truncated");
	assert_int_equal(err.offset, gzip.size);
}

TEST(a_recording_in_a_pipe_is_read_after_a_peek)
{
	SCOPED_BUFFER recording = { 0 };
	SCOPED_BUFFER gzip = { 0 };
	size_t count = 0;

	put_file_magic(&recording, 16);
	for (int i = 0; i < 10000; i++)
		put_empty_record(&recording, RECORD_FINISHED_ROUND);
	put_gzip(&gzip, recording.data, recording.size);
	struct input_file *file = open_bytes(&gzip, true);

	assert_true(input_file_is_recording(file));
	assert_int_equal(input_file_peek(file, SIZE_MAX).size, MAX_PEEK_SIZE);
	struct reader *reader = reader_open_file(file, &(struct reader_options){ 0 }, &err);

	require_ok(reader, err);
	while (reader_next(reader))
		count++;
	assert_int_equal(count, 10000);
	assert_true(reader_info(reader)->is_complete);
	reader_close(reader);
}

TEST(an_unknown_input_is_described)
{
	SCOPED_BUFFER content = make_content(3000);
	struct input_file *file = open_bytes(&content, true);

	assert_false(input_file_fail_unknown(file, &err));
	assert_true(ends_with(err.message, "is not a perf.data recording: it is text"));
	input_file_close(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(peeking_consumes_nothing_under_any_wrapper),
		cmocka_unit_test(one_byte_past_the_limit_is_refused),
		cmocka_unit_test(a_bad_wrapper_is_reported_with_its_offset),
		cmocka_unit_test(a_recording_in_a_pipe_is_read_after_a_peek),
		cmocka_unit_test(an_unknown_input_is_described),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
