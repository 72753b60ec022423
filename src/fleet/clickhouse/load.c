/* Reads a profile from ClickHouse. The server filters and sums by hash, and is then asked what the
 * hashes in its answer stand for. Names are stored before the sums that use them, so a push that
 * runs meanwhile does no harm. */
#include <inttypes.h>

#include "analysis/intervals.h"
#include "analysis/options.h"
#include "fleet/clickhouse/clickhouse.h"
#include "fleet/clickhouse/decode.h"
#include "fleet/clickhouse/schema.h"
#include "fleet/clickhouse/where.h"

/* The server says nothing until it has summed everything. */
enum { QUERY_TIMEOUT_SECONDS = 600 };
enum { MIN_BULK_STACKS = 2000, MAX_BULK_STACKS = 200000 };

struct clickhouse_loader {
	const struct server_query *query;
	struct clickhouse server;
	struct reply_decoder decoder;
	struct buffer sql, reply;
	/* Parts of queries. */
	struct buffer in_span;		  /* tests a summary */
	struct buffer is_wanted;	  /* tests a series, and its summary */
	struct buffer keys, values, time; /* by which series are told apart */
	unsigned first_day, last_day;
};

static void clickhouse_loader_free(struct clickhouse_loader *l)
{
	clickhouse_close(&l->server);
	reply_decoder_free(&l->decoder);
	buffer_free(&l->sql);
	buffer_free(&l->reply);
	buffer_free(&l->in_span);
	buffer_free(&l->is_wanted);
	buffer_free(&l->keys);
	buffer_free(&l->values);
	buffer_free(&l->time);
}

/* Appends a part of a query, or its failure. */
static void put_part(struct buffer *sql, const struct buffer *part)
{
	put_bytes(sql, part->data, part->size);
	sql->failed |= part->failed;
}

static bool ask(struct clickhouse_loader *l, row_receiver *decode, struct reel_error *err)
{
	return clickhouse_run(&l->server, &l->sql, &l->reply, err) &&
	       decode(&l->decoder, rows_in(&l->reply), err);
}

/* The day is that of last_ns. It is spelt out because it is what prunes partitions. */
static void put_span(struct buffer *sql, struct wall_span span)
{
	put_format(sql, "day >= toDate(%u) AND last_ns >= %" PRIu64, day_number(span.since),
		   span.since);
	if (span.until)
		put_format(sql, " AND first_ns < %" PRIu64, span.until);
}

static bool find_extent(struct clickhouse_loader *l, struct wall_span span,
			struct wall_extent *extent, struct reel_error *err)
{
	put_format(&l->sql,
		   "SELECT " ROW_MARK ", min(first_ns), max(last_ns) FROM `%s`.summaries WHERE ",
		   l->server.database);
	put_span(&l->sql, span);
	if (!clickhouse_run(&l->server, &l->sql, &l->reply, err))
		return false;
	struct cursor rows = rows_in(&l->reply);

	/* Of no rows, both are 0. */
	while (take_row(&rows)) {
		extent->first = take_u64(&rows);
		extent->last = take_u64(&rows);
		rows.failed |= extent->first > extent->last;
	}
	return check_rows(&rows, err);
}

/* The index is on last_ns, which --until does not bound. The extent does. */
static void bound_span(struct clickhouse_loader *l)
{
	struct wall_span span = l->query->options->filters.span;
	struct wall_extent extent = l->decoder.profile->origin.wall;

	span.since = MAX(span.since, extent.first);
	l->first_day = day_number(span.since);
	l->last_day = day_number(extent.last);
	put_span(&l->in_span, span);
	put_format(&l->in_span, " AND day <= toDate(%u) AND last_ns <= %" PRIu64, l->last_day,
		   extent.last);
}

/* As in a summary, the default event comes first. */
static bool load_events(struct clickhouse_loader *l, struct reel_error *err)
{
	put_format(&l->sql,
		   "SELECT " ROW_MARK ", series.event, series.unit, series.label_keys "
		   "FROM `%s`.summaries ARRAY JOIN series, arrayEnumerate(series.event) AS place "
		   "WHERE ",
		   l->server.database);
	put_part(&l->sql, &l->in_span);
	put_text(&l->sql, " GROUP BY series.event, series.unit, series.label_keys "
			  "ORDER BY min(place), series.event");
	return ask(l, decode_events, err);
}

static void describe_wanted_series(struct clickhouse_loader *l)
{
	const struct analysis_options *options = l->query->options;
	struct profile *profile = l->decoder.profile;
	struct buffer *sql = &l->is_wanted;
	/* Beside a recording, a type may yet take the name of one of its events. */
	bool takes_all = options->inputs.count > 1 && options->filters.events.count;

	select_imported_events(profile, options, l->query->filter);
	put_part(sql, &l->in_span);
	put_text(sql, " AND (0");
	array_for (event, &profile->events) {
		if (!event->is_selected && !takes_all)
			continue;
		put_text(sql, " OR series.event = ");
		put_sql_string(sql, event->name);
	}
	put_u8(sql, ')');
	put_sql_conditions(sql, &l->query->filter->conditions);
}

/* Series that differ only in labels that nobody asked for are summed as one. */
static void describe_identity(struct clickhouse_loader *l)
{
	const struct profile_needs *needs = l->query->needs;
	SCOPED_BUFFER is_kept = { 0 };

	put_text(&is_kept, "has(['" LABEL_COMM "', '" LABEL_STATE "'");
	for (const char *const *key = needs->keys; key && *key; key++) {
		put_text(&is_kept, ", ");
		put_sql_string(&is_kept, *key);
	}
	put_text(&is_kept, "], k)");
	if (needs->place) {
		put_text(&l->keys, "series.label_keys");
		put_text(&l->values, "series.label_values");
	} else {
		put_text(&l->keys, "arrayFilter(k -> ");
		put_part(&l->keys, &is_kept);
		put_text(&l->keys, ", series.label_keys)");
		put_text(&l->values, "arrayFilter((v, k) -> ");
		put_part(&l->values, &is_kept);
		put_text(&l->values, ", series.label_values, series.label_keys)");
	}
	uint64_t quantum = needs->time_quantum ?: l->decoder.profile->origin.interval;

	if (quantum)
		put_format(&l->time, "toUInt64(first_ns - first_ns %% %" PRIu64 ")", quantum);
	else
		put_format(&l->time, "toUInt64(%" PRIu64 ")", UINT64_MAX);
}

/* The hash of a series, as `identity`. */
static void put_identity(struct clickhouse_loader *l)
{
	put_text(&l->sql, "cityHash64(series.event, series.unit, ");
	put_part(&l->sql, &l->keys);
	put_text(&l->sql, ", ");
	put_part(&l->sql, &l->values);
	put_text(&l->sql, ", ");
	put_part(&l->sql, &l->time);
	put_text(&l->sql, ") AS identity");
}

/* FINAL hides a summary that was sent again. 18.16 allows one ARRAY JOIN clause, so the second is
 * the function. Grouping by the XOR of two hashes takes half the time of grouping by both. */
static bool load_sums(struct clickhouse_loader *l, struct reel_error *err)
{
	put_text(&l->sql, "SELECT " ROW_MARK ", any(");
	put_identity(l);
	put_format(&l->sql,
		   "), bitXor(identity, (arrayJoin(arrayMap((s, n, w) -> (s, n, w), series.stacks, "
		   "series.samples, series.weights)) AS entry).1) AS mixed, sum(entry.2), "
		   "sum(entry.3) "
		   "FROM `%s`.summaries FINAL ARRAY JOIN series WHERE ",
		   l->server.database);
	put_part(&l->sql, &l->is_wanted);
	/* One row of a large host can have 100,000 stacks. */
	put_text(&l->sql, " GROUP BY mixed SETTINGS max_block_size = 16");
	return ask(l, decode_sums, err);
}

static bool load_series(struct clickhouse_loader *l, struct reel_error *err)
{
	const struct buffer *parts[] = { &l->keys, &l->values, &l->time };

	put_text(&l->sql, "SELECT " ROW_MARK ", ");
	put_identity(l);
	put_text(&l->sql, ", any(series.event), any(series.unit)");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		put_text(&l->sql, ", any(");
		put_part(&l->sql, parts[i]);
		put_u8(&l->sql, ')');
	}
	put_format(&l->sql, " FROM `%s`.summaries ARRAY JOIN series WHERE ", l->server.database);
	put_part(&l->sql, &l->is_wanted);
	put_text(&l->sql, " GROUP BY identity ORDER BY identity");
	return ask(l, decode_series, err);
}

static void put_stacks_of_days(struct clickhouse_loader *l, const char *columns, const char *final)
{
	put_format(&l->sql,
		   "SELECT " ROW_MARK
		   ", %s FROM `%s`.stacks%s WHERE day BETWEEN toDate(%u) AND toDate(%u)",
		   columns, l->server.database, final, l->first_day, l->last_day);
}

static bool count_stacks(struct clickhouse_loader *l, uint64_t *count, struct reel_error *err)
{
	put_stacks_of_days(l, "count()", "");
	if (!clickhouse_run(&l->server, &l->sql, &l->reply, err))
		return false;
	struct cursor rows = rows_in(&l->reply);

	while (take_row(&rows))
		*count = take_u64(&rows);
	return check_rows(&rows, err);
}

/* Naming a stack costs the server as much as sending one, so where most are wanted, all are taken,
 * if one reply can hold them. */
static bool load_stacks(struct clickhouse_loader *l, struct reel_error *err)
{
	const struct name_lookup lookup = { "stacks",	 ", locations", l->first_day,
					    l->last_day, decode_stacks, &l->decoder };
	hash_list *wanted = &l->decoder.wanted_stacks;
	uint64_t stored = UINT64_MAX;

	if (wanted->count >= MIN_BULK_STACKS && !count_stacks(l, &stored, err))
		return false;
	if (stored > MIN(2 * wanted->count, MAX_BULK_STACKS))
		return clickhouse_look_up(&l->server, &lookup, wanted, err);
	put_stacks_of_days(l, "hash, locations", " FINAL");
	return ask(l, decode_stacks, err);
}

static bool load_locations(struct clickhouse_loader *l, struct reel_error *err)
{
	const struct name_lookup lookup = {
		.table = "locations",
		.columns = ", kind, dso, path, build_id, address, functions, files, lines",
		.first_day = l->first_day,
		.last_day = l->last_day,
		.receive = decode_locations,
		.context = &l->decoder,
		/* Their order becomes the profile's, which must be the same each time. */
		.is_ordered = true,
	};

	return clickhouse_look_up(&l->server, &lookup, &l->decoder.wanted_locations, err);
}

static bool find_interval(struct clickhouse_loader *l, struct reel_error *err)
{
	struct profile_origin *origin = &l->decoder.profile->origin;
	struct summary_sizes sizes = { .wall = origin->wall };

	if (!l->query->needs->intervals || l->query->needs->time_quantum)
		return true;
	put_format(&l->sql,
		   "SELECT " ROW_MARK
		   ", toUInt64(max(last_ns - first_ns)), sum(length(series.samples)) "
		   "FROM `%s`.summaries ARRAY JOIN series WHERE ",
		   l->server.database);
	put_part(&l->sql, &l->is_wanted);
	if (!clickhouse_run(&l->server, &l->sql, &l->reply, err))
		return false;
	struct cursor rows = rows_in(&l->reply);

	while (take_row(&rows)) {
		sizes.longest = take_u64(&rows);
		sizes.rows = take_u64(&rows);
	}
	origin->interval = choose_interval(&sizes);
	return check_rows(&rows, err);
}

static bool load_span(struct clickhouse_loader *l, struct reel_error *err)
{
	const struct server_query *query = l->query;
	struct profile_origin *origin = &l->decoder.profile->origin;

	bound_span(l);
	if (!load_events(l, err))
		return false;
	describe_wanted_series(l);
	if (!find_interval(l, err))
		return false;
	describe_identity(l);
	if (!load_sums(l, err) || !load_series(l, err) || !load_stacks(l, err) ||
	    !load_locations(l, err) || !reply_decoder_finish(&l->decoder, err))
		return false;
	origin->seen = origin->wall;
	origin->first_time = origin->wall.first;
	origin->last_time = origin->wall.last;
	if (l->decoder.nameless_samples)
		notify(&query->options->notices, NOTICE_WARNING,
		       "%s lacks the stacks or locations of %" PRIu64 " samples, which are counted "
		       "without their names; push their summaries again",
		       query->url, l->decoder.nameless_samples);
	return true;
}

static bool load_profile(struct clickhouse_loader *l, struct reel_error *err)
{
	struct profile_origin *origin = &l->decoder.profile->origin;

	if (!clickhouse_check_schema(&l->server, err) ||
	    !find_extent(l, l->query->options->filters.span, &origin->wall, err))
		return false;
	if (origin->wall.last)
		return load_span(l, err);
	if (!find_extent(l, (struct wall_span){ 0 }, &origin->seen, err))
		return false;
	if (origin->seen.last)
		return true;
	fail(err, REEL_INVALID, "the database has no summaries");
	return advise(err, "send some with 'perfreel push'");
}

static bool clickhouse_load(const struct server_query *query, struct profile *profile,
			    struct reel_error *err)
{
	const struct http_options http = { .timeout_seconds = QUERY_TIMEOUT_SECONDS,
					   .cancel = query->options->cancel };
	SCOPED(clickhouse_loader_free)
	struct clickhouse_loader l = { .query = query, .decoder = { profile, query->label_keys } };

	/* A URL that is refused may hold a password, so it is named only after this. */
	if (!clickhouse_open(&l.server, query->url, http, err))
		return false;
	if (!(profile->origin.input = profile_string(profile, query->url)))
		return fail_no_memory(err);
	if (load_profile(&l, err))
		return true;
	error_prefix(err, "%.200s", query->url);
	return false;
}

static bool clickhouse_is_url(const char *text)
{
	return starts_with(text, "clickhouse://") || starts_with(text, "clickhouses://");
}

const struct profile_server clickhouse_server = { clickhouse_is_url, clickhouse_load };
