/* The decoder of ClickHouse's replies. The input is one reply to each query in turn, each as a
 * RowBinary string. */
#include "fleet/clickhouse/decode.h"
#include "imports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static row_receiver *const stages[] = { decode_events, decode_sums, decode_series,
						decode_stacks, decode_locations };
	struct cursor replies = cursor_over(data, size, ROW_BINARY_SWAP);
	SCOPED_PROFILE profile = { 0 };
	SCOPED(intern_free) struct intern keys = { 0 };
	SCOPED(reply_decoder_free) struct reply_decoder decoder = { &profile, &keys };
	struct amount sent = { 0 };
	struct reel_error err;

	for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
		struct cursor rows = take_row_bytes(&replies);

		if (!stages[i](&decoder, cursor_over(rows.data, rows.size, rows.swap), &err))
			return 0;
	}
	if (!reply_decoder_finish(&decoder, &err))
		return 0;
	check_imported(&profile);
	/* Whichever names are missing, no sample is. */
	array_for (sum, &decoder.sums)
		amount_add(&sent, sum->amount);
	if (memcmp(&sent, &profile.total, sizeof sent) != 0)
		abort();
	return 0;
}
