/* Fuzzes the reader: in file order, in time order and from a pipe, with every raw view. */
#include <assert.h>
#include <fcntl.h>

#include "format/foreign_symbols.h"
#include "format/sample.h"
#include "input.h"
#include "view/dump.h"
#include "view/header.h"
#include "view/info.h"

/* A few bytes of zstd can expand to more records than a run has time for. */
enum { MAX_RECORDS = 20000 };

static void check_record(const struct record *record)
{
	const uint8_t *end = record->block->data + record->block->capacity;
	struct sample sample;

	assert(record->size >= RECORD_HEADER_SIZE && record->bytes >= record->block->data);
	assert(record->size + record->payload_size <= (uint64_t)(end - record->bytes));
	assert(record->type != RECORD_SAMPLE || !record->event || sample_decode(record, &sample));
}

static bool put_symbol(void *text, const struct foreign_symbol *symbol)
{
	put_bytes(text, symbol->name.data, symbol->name.size);
	return true;
}

/* Returns the number of records. */
static uint64_t read_and_show(const char *path, struct reader_options options)
{
	SCOPED_SUMMARY summary = { 0 };
	SCOPED_BUFFER text = { 0 };
	struct reel_error err;
	struct reader *reader = reader_open(path, &options, &err);
	uint64_t count = 0;

	if (!reader) {
		assert(*err.message);
		return 0;
	}
	const struct metadata *metadata = reader_metadata(reader);

	for (const struct record *record; count < MAX_RECORDS && (record = reader_next(reader));) {
		check_record(record);
		text.size = 0;
		if (!options.by_time)
			put_record_dump(&text, metadata, record, false);
		summary_add(&summary, record, &err);
		count++;
	}
	reader_stop(reader);
	if (!options.by_time && summary_finish(&summary, metadata, &err)) {
		put_header(&text, reader, true);
		put_summary_stats(&text, &summary, metadata);
		put_info_text(&text, reader, &summary);
		put_info_json(&text, reader, &summary);
		visit_foreign_symbols(metadata, put_symbol, &text);
	}
	assert(reader_outcome(reader, &err) || *err.message);
	reader_close(reader);
	return count;
}

/* The reader handles short rounds one by one only for a pipe. */
static void read_from_pipe(const uint8_t *data, size_t size)
{
	int ends[2];

	if (pipe2(ends, O_NONBLOCK) != 0 || write(ends[1], data, size) < 0 ||
	    dup2(ends[0], STDIN_FILENO) < 0)
		abort();
	close(ends[0]);
	close(ends[1]);
	read_and_show("-", (struct reader_options){ .by_time = true });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	uint64_t in_file_order = read_and_show(input.path, (struct reader_options){ 0 });
	uint64_t in_time_order = read_and_show(
		input.path, (struct reader_options){ .by_time = true, .order_bytes = 1 });

	assert(in_file_order == in_time_order);
	read_from_pipe(data, size);
	return 0;
}
