/* Fuzzes the tracing data parser and the printing of samples. The input's last bytes are the
 * sample. Mutations rarely keep the length fields valid, so an input without the tracing data magic
 * is treated as the text of one format, and is wrapped in tracing data. */
#include <endian.h>

#include "input.h"
#include "tracepoint/tracepoint.h"

enum { RAW_SIZE = 96, IDS_TRIED = 2048 };

static void put_wrapped(struct buffer *b, const uint8_t *format, size_t size)
{
	static const char start[] = "\x17\x08\x44tracing0.6";

	b->swap = size & 1;
	put_bytes(b, start, sizeof start);
	put_u8(b, b->swap != (BYTE_ORDER == BIG_ENDIAN));
	put_u8(b, size & 2 ? 4 : 8);
	/* The page size, and two empty headers with empty names. */
	put_repeated(b, 0, 4 + 2 * (1 + 8));
	put_u32(b, 1);
	put_u64(b, size);
	put_bytes(b, format, size);
	put_repeated(b, 0, 3 * 4);
}

static void print_sample(const struct tracepoint *tracepoint, const uint8_t *raw, size_t raw_size)
{
	SCOPED_BUFFER text = { 0 };

	put_tracepoint_text(&text, tracepoint, raw, raw_size, NULL);
	for (size_t i = 0; i < tracepoint->field_count; i++)
		put_field_value(&text, &tracepoint->fields[i], raw, raw_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t raw_size = MIN(size, RAW_SIZE);
	struct cursor bytes = cursor_over(data, size, false);
	SCOPED_BUFFER wrapped = { 0 };
	struct reel_error err;

	if (size && *data != 0x17) {
		put_wrapped(&wrapped, data, size);
		bytes = cursor_over(wrapped.data, wrapped.size, false);
	}
	SCOPED(tracepoints_cleanup)
	struct tracepoints *set = tracepoints_parse(bytes, &(struct notices){ 0 }, &err);
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };

	for (; set && attr.config < IDS_TRIED; attr.config++)
		if (tracepoint_of(set, &attr))
			print_sample(tracepoint_of(set, &attr), data + size - raw_size, raw_size);
	return 0;
}
