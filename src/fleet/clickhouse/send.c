/* Sends summaries. Locations go first, then stacks, then the summaries that refer to them, so a
 * kill at any moment leaves no hash without its row. */
#include "fleet/clickhouse/clickhouse.h"
#include "fleet/clickhouse/encode.h"
#include "fleet/clickhouse/schema.h"

enum {
	SUMMARIES_PER_INSERT = 128,
	MAX_KNOWN_HASHES = 1 << 19,
	SPOT_CHECK_HASHES = 32,
};

struct clickhouse_sender {
	struct destination destination;
	struct clickhouse server;
	bool creates;
	const char *cluster;
	/* Names outweigh counts, so their hashes are kept from one send to the next. */
	struct encoded_summaries encoded;
	unsigned day;
};

/* This costs only the bytes of sending the names again. */
static void forget_names(struct clickhouse_sender *sender)
{
	encoded_summaries_free(&sender->encoded);
	sender->encoded = (struct encoded_summaries){ 0 };
}

static bool count_hashes(void *context, struct cursor rows, struct reel_error *err)
{
	for (size_t *found = context; take_row(&rows); ++*found)
		take_u64(&rows);
	return check_rows(&rows, err);
}

/* A table may have been emptied or made anew since the last send, so some of the hashes that it
 * should have are looked up. */
static bool spot_check(struct clickhouse_sender *sender, const char *table, const struct map *known,
		       struct reel_error *err)
{
	uint64_t sample[SPOT_CHECK_HASHES];
	hash_list hashes = { .items = sample };
	size_t found = 0;
	const struct name_lookup lookup = { table,	 "",	       sender->day,
					    sender->day, count_hashes, &found };

	for (struct map_entry *entry = NULL;
	     hashes.count < SPOT_CHECK_HASHES && (entry = map_next(known, entry));)
		sample[hashes.count++] = entry->key;
	if (!clickhouse_look_up(&sender->server, &lookup, &hashes, err))
		return false;
	if (found != hashes.count)
		forget_names(sender);
	return true;
}

static bool flush_rows(struct clickhouse_sender *sender, const char *table, struct buffer *rows,
		       struct reel_error *err)
{
	bool ok = !rows->size || clickhouse_insert(&sender->server, table, rows, err);

	buffer_reuse(rows);
	return ok;
}

static bool send_one_day(struct clickhouse_sender *sender, const struct profile *summaries,
			 size_t count, struct reel_error *err)
{
	struct encoded_summaries *encoded = &sender->encoded;
	unsigned day = summary_day_number(summaries);

	if (day != sender->day ||
	    encoded->stacks.known.count + encoded->locations.known.count > MAX_KNOWN_HASHES)
		forget_names(sender);
	sender->day = day;
	if (!spot_check(sender, "locations", &encoded->locations.known, err) ||
	    !spot_check(sender, "stacks", &encoded->stacks.known, err))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!encode_summary(encoded, &summaries[i]))
			return fail_no_memory(err);
	return flush_rows(sender, "locations", &encoded->locations.rows, err) &&
	       flush_rows(sender, "stacks", &encoded->stacks.rows, err) &&
	       flush_rows(sender, "summaries", &encoded->summaries, err);
}

static enum send_status clickhouse_send(struct destination *self, const struct profile *summaries,
					size_t count, struct reel_error *err)
{
	struct clickhouse_sender *sender = (struct clickhouse_sender *)self;

	sender->server.failure = SEND_RETRY;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       summary_day_number(&summaries[end]) == summary_day_number(&summaries[first]))
			end++;
		if (!send_one_day(sender, summaries + first, end - first, err)) {
			forget_names(sender);
			error_prefix(err, "ClickHouse");
			return sender->server.failure;
		}
	}
	return SEND_DONE;
}

static enum send_status clickhouse_prepare(struct destination *self, struct reel_error *err)
{
	struct clickhouse_sender *sender = (struct clickhouse_sender *)self;

	if (sender->creates ? clickhouse_create_schema(&sender->server, sender->cluster, err)
			    : clickhouse_check_schema(&sender->server, err))
		return SEND_DONE;
	error_prefix(err, "ClickHouse");
	return sender->server.failure;
}

static void clickhouse_sender_close(struct destination *self)
{
	struct clickhouse_sender *sender = (struct clickhouse_sender *)self;

	clickhouse_close(&sender->server);
	encoded_summaries_free(&sender->encoded);
	free(sender);
}

struct destination *clickhouse_destination_open(const struct destination_options *options,
						struct reel_error *err)
{
	const struct http_options http = { .password_file = options->password_file,
					   .ca_file = options->ca_file,
					   .cancel = options->cancel };

	if (options->cluster && !clickhouse_name_is_plain(options->cluster)) {
		fail(err, REEL_INVALID, "--cluster: the name must be of letters, digits, _ and -");
		return NULL;
	}
	struct clickhouse_sender *sender = NEW(struct clickhouse_sender, err);

	if (!sender)
		return NULL;
	sender->creates = options->create;
	sender->cluster = options->cluster;
	sender->destination = (struct destination){ .max_batch = SUMMARIES_PER_INSERT,
						    .prepare = clickhouse_prepare,
						    .send = clickhouse_send,
						    .close = clickhouse_sender_close };
	if (clickhouse_open(&sender->server, options->url, http, err))
		return &sender->destination;
	clickhouse_sender_close(&sender->destination);
	return NULL;
}
