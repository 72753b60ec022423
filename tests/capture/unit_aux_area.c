/* The AUX area, against a writer in memory that follows the kernel's protocol. */
#include <sched.h>

#include "unit.h"

#include "base/system.h"
#include "capture/auxtrace/area.h"
#include "format/record.h"

enum { AREA_SIZE = 65536, AUXTRACE_SIZE = 48 };

struct hardware {
	struct perf_event_mmap_page header;
	uint8_t data[AREA_SIZE];
	struct aux_area area;
	uint64_t written;
	bool head_is_offset; /* as Intel PT's is, in an area that overwrites */
};

static struct hardware *new_hardware(uint32_t unit)
{
	struct hardware *h = calloc(1, sizeof *h);

	require(h);
	h->area = (struct aux_area){
		&h->header, h->data, AREA_SIZE, unit, .index = 3, .tid = 77, .cpu = 5,
	};
	return h;
}

/* A byte pattern that is never zero and does not repeat. */
static uint8_t trace_byte(uint64_t position)
{
	return hash_u64(position) % 255 + 1;
}

static void overwrite(struct hardware *h, uint64_t size)
{
	for (; size; size--, h->written++)
		h->data[h->written % AREA_SIZE] = trace_byte(h->written);
	__atomic_store_n(&h->header.aux_head,
			 h->head_is_offset ? h->written % AREA_SIZE : h->written, __ATOMIC_RELEASE);
}

static uint64_t room(struct hardware *h)
{
	return AREA_SIZE - (h->written - __atomic_load_n(&h->header.aux_tail, __ATOMIC_ACQUIRE));
}

struct piece {
	uint64_t offset, size;
	const uint8_t *bytes;
};

/* Takes the buffer's only record, without its padding, and empties the buffer. */
static struct piece take_piece(struct buffer *out)
{
	if (!out->size)
		return (struct piece){ 0 };
	struct record record = record_at(out->data);
	struct cursor body = record_body(&record);
	struct piece piece = { .size = take_u64(&body), .bytes = out->data + AUXTRACE_SIZE };

	piece.offset = take_u64(&body);
	assert_int_equal(record.type, RECORD_AUXTRACE);
	assert_int_equal(record.size, AUXTRACE_SIZE);
	assert_int_equal(take_u64(&body), 1234);
	assert_int_equal(take_u32(&body), 3);
	assert_int_equal(take_u32(&body), 77);
	assert_int_equal(take_u32(&body), 5);
	assert_int_equal(piece.size % 8, 0);
	assert_int_equal(out->size, AUXTRACE_SIZE + piece.size);
	while (piece.size && !piece.bytes[piece.size - 1])
		piece.size--;
	out->size = 0;
	return piece;
}

static void assert_trace(struct piece piece, uint64_t start, uint64_t size)
{
	assert_int_equal(piece.size, size);
	for (uint64_t i = 0; i < piece.size; i++)
		require(piece.bytes[i] == trace_byte(start + i));
}

enum { FULL_TRACE_SIZE = 40 * AREA_SIZE };

static void *write_full_trace(void *argument)
{
	struct hardware *h = argument;

	for (uint64_t seed = 1; h->written < FULL_TRACE_SIZE; sched_yield()) {
		uint64_t wanted = random_below(&seed, 2 * AREA_SIZE), free_now = room(h);

		overwrite(h, MIN(MIN(wanted, free_now), FULL_TRACE_SIZE - h->written));
	}
	return NULL;
}

TEST(full_tracing_keeps_every_byte_once_while_the_writer_runs)
{
	SCOPED_FREE struct hardware *h = new_hardware(1);
	SCOPED_BUFFER out = { 0 };
	struct reel_error err;
	pthread_t writer;

	require_ok(thread_start(&writer, "hardware", write_full_trace, h, &err), err);
	for (uint64_t seen = 0; seen < FULL_TRACE_SIZE; sched_yield()) {
		aux_area_drain(&h->area, 1234, &out);
		struct piece piece = take_piece(&out);

		require(!piece.size || piece.offset == seen);
		assert_trace(piece, seen, piece.size);
		seen += piece.size;
	}
	pthread_join(writer, NULL);
	aux_area_drain(&h->area, 1234, &out);
	assert_int_equal(out.size, 0);
	assert_int_equal(room(h), AREA_SIZE);
}

TEST(a_snapshot_holds_the_newest_bytes_that_are_new)
{
	static const uint64_t edges[] = {
		0, 1, AREA_SIZE - 1, AREA_SIZE, AREA_SIZE + 1, 3 * AREA_SIZE,
	};
	SCOPED_BUFFER out = { 0 };
	uint64_t seed = 2;

	for (unsigned run = 0; run < 40; run++) {
		SCOPED_FREE struct hardware *h = new_hardware(1);
		uint64_t max = run % 4 == 0 ? 5000 : AREA_SIZE, end = 0;

		h->head_is_offset = run % 2;
		for (unsigned turn = 0; turn < 10; turn++) {
			uint64_t size = random_below(&seed, 2)
						? edges[random_below(&seed, ARRAY_SIZE(edges))]
						: random_below(&seed, 2 * AREA_SIZE);

			overwrite(h, size);
			aux_area_snapshot(&h->area, max, 1234, &out);
			struct piece piece = take_piece(&out);
			assert_trace(piece, h->written - MIN(size, max), MIN(size, max));
			require(!size || piece.offset >= end);
			end = size ? piece.offset + piece.size : end;
		}
		assert_int_equal(h->header.aux_tail, 0);
	}
}

TEST(a_snapshot_of_fixed_entries_starts_with_a_whole_one)
{
	SCOPED_FREE struct hardware *h = new_hardware(24);
	SCOPED_BUFFER out = { 0 };

	overwrite(h, 24 * 5000);
	aux_area_snapshot(&h->area, 1000, 1234, &out);
	assert_trace(take_piece(&out), 24 * (5000 - 41), 24 * 41);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(full_tracing_keeps_every_byte_once_while_the_writer_runs),
		cmocka_unit_test(a_snapshot_holds_the_newest_bytes_that_are_new),
		cmocka_unit_test(a_snapshot_of_fixed_entries_starts_with_a_whole_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
