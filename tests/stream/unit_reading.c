/* The reader with too little memory to sort in, and with corruption at every kind of offset. */
#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>

#include "unit.h"

#include "base/file.h"
#include "format/attr.h"
#include "format/encode.h"
#include "format/sample.h"
#include "stream/read/reader.h"
#include "stream/write/writer.h"

static struct reel_error err;

struct file {
	int fd;
	char path[32];
};

typedef uint64_t time_maker(uint64_t *seed, uint64_t number);

static uint64_t rising_time(UNUSED uint64_t *seed, uint64_t number)
{
	return number + 1;
}

static uint64_t falling_time(UNUSED uint64_t *seed, uint64_t number)
{
	return UINT32_MAX - number / 2;
}

static uint64_t random_time(uint64_t *seed, UNUSED uint64_t number)
{
	return 1 + random_below(seed, 5000);
}

/* Sample n has n for its ip, and `depth` callers that compress badly. There are no rounds. */
static struct file write_samples(size_t count, size_t depth, time_maker *time,
				 struct writer_options options)
{
	struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
	};
	struct file file = { memfd_create("recording", 0) };
	SCOPED_BUFFER b = { 0 };
	uint64_t seed = count;

	snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
	options.container.fd = file.fd;
	options.container.name = file.path;
	struct writer *writer = writer_open(&options, &err);

	put_attr(&b, &attr);
	require_ok(writer && writer_add_event(writer, b.data, b.size, NULL, 0, &err), err);
	for (size_t number = 0; number < count; number++) {
		b.size = 0;
		record_begin(&b, RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		put_u64(&b, number);
		put_u64(&b, time(&seed, number));
		put_u64(&b, depth);
		for (size_t i = 0; i < depth; i++)
			put_u64(&b, random_below(&seed, 4));
		record_end(&b, 0);

		struct record record = record_at(b.data);
		require_ok(writer_add_record(writer, &record, &err), err);
	}
	require_ok(writer_finish(writer, &err), err);
	writer_free(writer);
	return file;
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void assert_sorts_within(const struct file *file, size_t count, size_t order_bytes)
{
	struct reader_options options = { .by_time = true, .order_bytes = order_bytes };
	size_t heap_before = heap_in_use(), seen = 0;
	struct reader *reader = reader_open(file->path, &options, &err);
	struct sample last = { 0 }, sample;
	uint64_t sum = 0;

	require_ok(reader, err);
	for (const struct record *record; (record = reader_next(reader));) {
		if (record->type != RECORD_SAMPLE)
			continue;
		require(sample_decode(record, &sample) && sample.time == record->time);
		require(sample.time > last.time ||
			(sample.time == last.time && sample.ip > last.ip));
		require(seen++ % 4096 || heap_in_use() < heap_before + order_bytes + 4 * MIB);
		sum += hash_u64(sample.ip);
		last = sample;
	}
	require_ok(reader_outcome(reader, &err), err);
	reader_close(reader);
	for (size_t number = 0; number < count; number++)
		sum -= hash_u64(number);
	require(seen == count && sum == 0);
}

TEST(any_disorder_sorts_stably_in_little_memory)
{
	time_maker *const makers[] = { rising_time, falling_time, random_time };
	const size_t count = 60000;

	for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
		struct writer_options options = { .container.level = i == 1,
						  .block_size = 64 * KIB };
		struct file file = write_samples(count, 20, makers[i], options);

		assert_sorts_within(&file, count, 1);
		assert_sorts_within(&file, count, 3 * MIB);
		close(file.fd);
	}
}

TEST(sorting_without_a_temporary_dir_says_so)
{
	struct file file = write_samples(10000, 20, random_time, (struct writer_options){ 0 });
	struct reader *reader = reader_open(
		file.path, &(struct reader_options){ .by_time = true, .order_bytes = 1 }, &err);
	const char *directory = getenv("TMPDIR");
	SCOPED_FREE char *saved = strdup(directory ?: "");

	require(reader && saved && setenv("TMPDIR", "/nonexistent", 1) == 0);
	while (reader_next(reader))
		continue;
	setenv("TMPDIR", saved, 1);
	require(!reader_outcome(reader, &err) && strstr(err.advice, "TMPDIR"));
	reader_close(reader);
	close(file.fd);
}

struct block_extent {
	uint64_t offset, size, first_sample, samples;
};

typedef ARRAY(struct block_extent) block_extent_list;

static block_extent_list find_blocks(const struct file *file)
{
	struct reader *reader =
		reader_open(file->path, &(struct reader_options){ .with_compressed = true }, &err);
	block_extent_list blocks = { 0 };
	uint64_t samples = 0;

	require_ok(reader, err);
	for (const struct record *record; (record = reader_next(reader));) {
		if (record->type == RECORD_COMPRESSED)
			require(array_push(
				&blocks,
				(struct block_extent){ record->offset, record->size, samples }));
		if (record->type == RECORD_SAMPLE) {
			require(blocks.count);
			blocks.items[blocks.count - 1].samples++;
			samples++;
		}
	}
	reader_close(reader);
	return blocks;
}

static void flip(const struct file *file, uint64_t offset, uint8_t bits)
{
	uint8_t byte;

	require(pread(file->fd, &byte, 1, offset) == 1);
	byte ^= bits;
	require(write_all_at(file->fd, &byte, 1, offset));
}

/* Every other block must read, nothing may be made up, and a loss must be reported. */
static void assert_loses_one_block(const struct file *file, size_t count,
				   const struct block_extent *block, size_t at, uint8_t bits)
{
	struct sample sample;
	uint64_t next = 0, seen = 0;

	flip(file, block->offset + at, bits);
	struct reader *reader = reader_open(file->path, &(struct reader_options){ 0 }, &err);

	require_ok(reader, err);
	for (const struct record *record; (record = reader_next(reader));) {
		if (record->type != RECORD_SAMPLE)
			continue;
		require(sample_decode(record, &sample));
		if (next == block->first_sample && sample.ip != next)
			next += block->samples;
		require(sample.ip == next++ && sample.time == next);
		seen++;
	}
	require(seen == count || seen == count - block->samples);
	if (seen < count) {
		require(!reader_outcome(reader, &err) && err.status == REEL_CORRUPT);
		require(err.offset - block->offset < block->size);
	}
	reader_close(reader);
	flip(file, block->offset + at, bits);
}

TEST(corruption_anywhere_in_a_compressed_record_loses_only_that_record)
{
	const size_t count = 200, headers_size = 20;

	for (enum container_kind kind = CONTAINER_PIPE; kind <= CONTAINER_LIVE; kind++) {
		struct writer_options options = { { .kind = kind, .level = 1 },
						  .block_size = 2048 };
		struct file file = write_samples(count, 4, rising_time, options);
		block_extent_list blocks = find_blocks(&file);

		require(blocks.count > 3);
		array_for (block, &blocks)
			for (size_t at = 0; at < block->size; at += at < headers_size ? 1 : 5)
				for (unsigned bit = at < headers_size ? 0 : 7; bit < 8; bit++)
					assert_loses_one_block(&file, count, block, at, 1 << bit);
		array_free(&blocks);
		close(file.fd);
	}
}

TEST(corruption_loses_no_more_when_threads_decompress)
{
	const size_t count = 12000;
	struct writer_options options = { .container.level = 1, .block_size = 64 * KIB };
	struct file file = write_samples(count, 20, rising_time, options);
	block_extent_list blocks = find_blocks(&file);

	require(blocks.count > 30);
	for (size_t at = 0; at < 24; at += 2)
		assert_loses_one_block(&file, count, &blocks.items[25], at < 16 ? at : 99 * at,
				       0x12);
	array_free(&blocks);
	close(file.fd);
}

TEST(referenced_blocks_keep_their_bytes_and_closing_early_stops_the_threads)
{
	struct writer_options options = { .container.level = 1, .block_size = 64 * KIB };
	struct file file = write_samples(30000, 20, rising_time, options);
	struct reader *reader = reader_open(file.path, &(struct reader_options){ 0 }, &err);
	ARRAY(struct record) held = { 0 };
	struct sample sample;

	require_ok(reader, err);
	for (const struct record *record; held.count < 10000 && (record = reader_next(reader));)
		if (record->type == RECORD_SAMPLE)
			require(block_get(record->block) && array_push(&held, *record));
	require(held.count == 10000);
	array_for (record, &held) {
		require(sample_decode(record, &sample) &&
			sample.ip == (size_t)(record - held.items));
		block_put(record->block);
	}
	array_free(&held);
	reader_close(reader);
	close(file.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_disorder_sorts_stably_in_little_memory),
		cmocka_unit_test(sorting_without_a_temporary_dir_says_so),
		cmocka_unit_test(corruption_anywhere_in_a_compressed_record_loses_only_that_record),
		cmocka_unit_test(corruption_loses_no_more_when_threads_decompress),
		cmocka_unit_test(
			referenced_blocks_keep_their_bytes_and_closing_early_stops_the_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
