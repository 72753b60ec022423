/* Seeded properties of the writer and the reader together. */
#include <stdio.h>
#include <sys/mman.h>

#include "unit.h"

#include "format/attr.h"
#include "format/encode.h"
#include "format/sample.h"
#include "stream/read/reader.h"
#include "stream/write/writer.h"

enum { EVENTS = 3, FIRST_ID = 100, UNKNOWN_TYPE = 200 };

/* What one record must read as. */
struct expected {
	size_t start, size, payload_size;
	uint32_t type;
	int event; /* -1: none */
	uint64_t time, ip, depth, raw_size;
};

struct recording {
	uint64_t seed;
	size_t max_data_size; /* in one record */
	struct perf_event_attr attrs[EVENTS];
	struct buffer bytes;
	ARRAY(struct expected) records;
	uint64_t round_start; /* no later record is older */
	int fd;
	char path[32];
};

static struct reel_error err;

static void recording_free(struct recording *r)
{
	buffer_free(&r->bytes);
	array_free(&r->records);
	close(r->fd);
}

/* Mostly small and compressible; occasionally of the maximum size, and random. */
static size_t put_data(struct recording *r, struct buffer *b)
{
	bool is_large = random_below(&r->seed, 64) == 0;
	size_t size = is_large ? r->max_data_size : 8 * random_below(&r->seed, 6);

	for (size_t at = 0; at < size; at += 8)
		put_u64(b, is_large ? random_next(&r->seed) : at);
	return size;
}

static void put_sample(struct recording *r, struct expected *e)
{
	struct buffer *b = &r->bytes;
	uint64_t fields = r->attrs[e->event].sample_type;
	size_t start = record_begin(b, RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	put_u64(b, FIRST_ID + e->event + EVENTS * random_below(&r->seed, 2));
	if (fields & PERF_SAMPLE_IP)
		put_u64(b, e->ip = random_next(&r->seed));
	put_u32(b, 1);
	put_u32(b, 2);
	put_u64(b, e->time);
	if (fields & PERF_SAMPLE_CPU)
		put_u64(b, 0);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		put_u64(b, e->depth = random_below(&r->seed, 5));
		for (uint64_t i = 0; i < e->depth; i++)
			put_u64(b, e->time + i);
	}
	if (fields & PERF_SAMPLE_RAW) {
		SCOPED_BUFFER raw = { 0 };

		put_u32(b, e->raw_size = put_data(r, &raw) + 4);
		put_bytes(b, raw.data, raw.size);
		put_u32(b, 0);
	}
	record_end(b, start);
}

static void put_aux(struct recording *r, struct expected *e)
{
	SCOPED_BUFFER payload = { 0 };
	size_t start = record_begin(&r->bytes, RECORD_AUXTRACE, 0);

	put_u64(&r->bytes, e->payload_size = put_data(r, &payload));
	put_repeated(&r->bytes, 0, 32);
	record_end(&r->bytes, start);
	put_bytes(&r->bytes, payload.data, payload.size);
}

static void put_any_record(struct recording *r)
{
	static const uint32_t types[16] = { RECORD_MMAP2, RECORD_COMM, RECORD_AUXTRACE,
					    RECORD_FINISHED_ROUND, UNKNOWN_TYPE };
	struct buffer *b = &r->bytes;
	struct expected e = { b->size, .type = types[random_below(&r->seed, 16)] ?: RECORD_SAMPLE };
	bool is_kernel = e.type < RECORD_FIRST_USER_TYPE;

	e.event = is_kernel ? (int)random_below(&r->seed, EVENTS) : -1;
	e.time = is_kernel ? r->round_start + random_below(&r->seed, 2000) : 0;

	struct sample_id sample_id = { &r->attrs[MAX(e.event, 0)], .time = e.time,
				       .id = FIRST_ID + e.event };
	if (e.type == RECORD_SAMPLE) {
		put_sample(r, &e);
	} else if (e.type == RECORD_MMAP2) {
		put_mmap_record(b, &(struct mmap_record){ .length = 1, .path = "/a" }, &sample_id);
	} else if (e.type == RECORD_COMM) {
		put_comm_record(b, &(struct comm_record){ .name = "name" }, &sample_id);
	} else if (e.type == RECORD_AUXTRACE) {
		put_aux(r, &e);
	} else {
		size_t start = record_begin(b, e.type, 0);

		if (e.type == UNKNOWN_TYPE)
			put_data(r, b);
		else
			r->round_start += 1000; /* so that rounds overlap */
		record_end(b, start);
	}
	e.size = b->size - e.start - e.payload_size;
	require(!b->failed && array_push(&r->records, e));
}

static struct recording generate(uint64_t seed, bool swap, size_t count, size_t max_data_size)
{
	const uint64_t optional =
		PERF_SAMPLE_IP | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
	struct recording r = { seed, max_data_size, .bytes.swap = swap, .round_start = 1 };

	for (size_t i = 0; i < EVENTS; i++)
		r.attrs[i] = (struct perf_event_attr){
			.type = PERF_TYPE_SOFTWARE,
			.size = sizeof r.attrs[i],
			.config = i,
			.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				       (random_next(&r.seed) & optional),
			.sample_id_all = true,
			.precise_ip = i,
		};
	while (r.records.count < count)
		put_any_record(&r);
	r.fd = memfd_create("recording", 0);
	snprintf(r.path, sizeof r.path, "/proc/self/fd/%d", r.fd);
	return r;
}

static void write_recording(struct recording *r, struct writer_options options)
{
	options.container.fd = r->fd;
	options.container.name = r->path;
	options.container.swap = r->bytes.swap;

	struct writer *w = writer_open(&options, &err);
	require_ok(w, err);
	for (uint64_t i = 0; i < EVENTS; i++) {
		SCOPED_BUFFER attr = { .swap = r->bytes.swap };
		const uint64_t ids[] = { FIRST_ID + i, FIRST_ID + EVENTS + i };

		put_attr(&attr, &r->attrs[i]);
		require_ok(writer_add_event(w, attr.data, attr.size, ids, 2, &err), err);
	}
	SCOPED_BUFFER host = { .swap = r->bytes.swap };
	put_feature_string(&host, "host");
	require_ok(writer_add_feature(w, FEATURE_HOSTNAME, host.data, host.size, &err), err);
	array_for (e, &r->records) {
		struct record record = { r->bytes.data + e->start, e->size, e->type,
					 .payload_size = e->payload_size };

		require_ok(writer_add_record(w, &record, &err), err);
	}
	require_ok(writer_finish(w, &err), err);
	writer_free(w);
}

static void assert_record(const struct recording *r, const struct expected *e,
			  const struct record *record)
{
	struct sample sample;

	require(record->type == e->type && record->size == e->size);
	require(record->payload_size == e->payload_size && record->time == e->time);
	require(memcmp(record->bytes, r->bytes.data + e->start, e->size + e->payload_size) == 0);
	require((record->event ? (int)record->event->index : -1) == e->event);
	if (e->type != RECORD_SAMPLE)
		return;
	require(sample_decode(record, &sample) && sample.pid == 1 && sample.tid == 2);
	require(sample.ip == e->ip && sample.raw_size == e->raw_size);
	require(sample.callchain.count == e->depth);
	require(!e->depth || u64_at(&sample.callchain, e->depth - 1) == e->time + e->depth - 1);
}

/* Checks that the records are the first of those expected, and returns their number. Sealing adds
 * rounds, so those are left out of the comparison. */
static size_t read_prefix(const struct recording *r, struct reader *reader, bool only_timed)
{
	size_t at = 0;

	for (const struct record *record; (record = reader_next(reader));) {
		if (record->is_metadata || record->type == RECORD_FINISHED_ROUND ||
		    (only_timed && !record->time))
			continue;
		while (at < r->records.count &&
		       (r->records.items[at].type == RECORD_FINISHED_ROUND ||
			(only_timed && !r->records.items[at].time)))
			at++;
		require(at < r->records.count);
		assert_record(r, &r->records.items[at++], record);
	}
	require_ok(reader_outcome(reader, &err), err);
	while (at < r->records.count && r->records.items[at].type == RECORD_FINISHED_ROUND)
		at++;
	return at;
}

static int compare_times(const void *first, const void *second)
{
	const struct expected *a = first, *b = second;

	return COMPARE(a->time, b->time) ?: COMPARE(a->start, b->start);
}

static void assert_reads_completely(struct recording *r, struct reader_options options)
{
	struct reader *reader = reader_open(r->path, &options, &err);

	require_ok(reader, err);
	if (options.by_time)
		array_sort(&r->records, compare_times);
	assert_int_equal(read_prefix(r, reader, options.by_time), r->records.count);

	const struct metadata *metadata = reader_metadata(reader);
	require(metadata->events.count == EVENTS && metadata->swap == r->bytes.swap);
	for (size_t i = 0; i < EVENTS; i++)
		assert_memory_equal(&metadata->events.items[i]->attr, &r->attrs[i],
				    sizeof *r->attrs);
	assert_string_equal(metadata_string(metadata, FEATURE_HOSTNAME), "host");
	reader_close(reader);
}

TEST(records_survive_every_container_order_level_and_block_size)
{
	static const int levels[] = { 0, 1, 9 };
	static const size_t block_sizes[] = { 1, 4096, 70000, 0 };
	uint64_t seed = 1;

	for (unsigned i = 0; i < 3 * 2 * ARRAY_SIZE(levels) * ARRAY_SIZE(block_sizes); i++) {
		SCOPED(recording_free)
		struct recording r = generate(random_next(&seed), i / 3 % 2, 400, 65424);

		write_recording(&r, (struct writer_options){
					    .container = { i % 3, .level = levels[i / 6 % 3] },
					    .block_size = block_sizes[i / 18],
					    .workers = random_below(&seed, 3),
				    });
		assert_reads_completely(&r, (struct reader_options){ 0 });
		assert_reads_completely(&r, (struct reader_options){ .by_time = true });
	}
}

TEST(records_survive_every_level)
{
	for (int level = 1; level <= 22; level++) {
		SCOPED(recording_free) struct recording r = generate(level, level % 2, 100, 512);

		write_recording(&r, (struct writer_options){ { CONTAINER_LIVE, .level = level } });
		assert_reads_completely(&r, (struct reader_options){ 0 });
	}
}

/* Truncates the file a byte at a time. Returns how many distinct record counts it read. */
static size_t read_every_prefix(const struct recording *r)
{
	size_t counts = 0, previous = SIZE_MAX;

	for (off_t size = lseek(r->fd, 0, SEEK_END); size >= 0; size--) {
		require(ftruncate(r->fd, size) == 0);

		struct reader *reader = reader_open(r->path, &(struct reader_options){ 0 }, &err);
		size_t count = reader ? read_prefix(r, reader, false) : 0;

		reader_close(reader);
		require(count <= previous && (previous != SIZE_MAX || count == r->records.count));
		require(reader || size < 1024);
		counts += count < previous;
		previous = count;
	}
	return counts;
}

TEST(every_prefix_reads_as_a_prefix_of_the_records)
{
	enum { COUNT = 20 };

	for (unsigned i = 0; i < 3 * 2; i++) {
		SCOPED(recording_free) struct recording r = generate(i, i % 4 == 1, COUNT, 64);
		size_t rounds = 0;

		array_for (e, &r.records)
			rounds += e->type == RECORD_FINISHED_ROUND;
		write_recording(&r, (struct writer_options){ { i / 2, .level = i % 2 }, 256 });
		/* A cut loses only the record that it falls in, or that record's frame. */
		require(read_every_prefix(&r) > (i % 2 ? 3 : COUNT - rounds));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_survive_every_container_order_level_and_block_size),
		cmocka_unit_test(records_survive_every_level),
		cmocka_unit_test(every_prefix_reads_as_a_prefix_of_the_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
