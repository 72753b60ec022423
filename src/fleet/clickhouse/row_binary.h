/* ClickHouse's RowBinary format: numbers are little-endian, and a ULEB128 count comes before a
 * string or an array. */
#pragma once

#include "base/array.h"
#include "base/leb128.h"

#define ROW_BINARY_SWAP (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
#define NS_PER_DAY (86400 * NS_PER_SECOND)

/* The last Date of ClickHouse 18.16, in 2105. */
enum { MAX_CLICKHOUSE_DAY = 49672 };

typedef ARRAY(uint64_t) hash_list;

typedef bool row_receiver(void *context, struct cursor rows, struct reel_error *err);

/* A wall time as a Date, in UTC. */
static inline unsigned day_number(uint64_t time)
{
	return MIN(time / NS_PER_DAY, MAX_CLICKHOUSE_DAY);
}

static inline void put_row_bytes(struct buffer *b, const void *bytes, size_t size)
{
	put_uleb(b, size);
	put_bytes(b, bytes, size);
}

static inline void put_row_string(struct buffer *b, const char *text)
{
	put_row_bytes(b, text, strlen(text));
}

static inline struct cursor rows_in(const struct buffer *b)
{
	return cursor_over(b->data, b->size, ROW_BINARY_SWAP);
}

static inline struct cursor take_row_bytes(struct cursor *rows)
{
	return take_part(rows, take_uleb(rows));
}

/* Takes the ROW_MARK that starts a row. False at the end, and once the cursor has failed. */
static inline bool take_row(struct cursor *rows)
{
	if (rows->failed || !cursor_left(rows))
		return false;
	rows->failed = rows->data[rows->at] != 1;
	return take_u8(rows);
}

/* Call this after the last take_row. */
static inline bool check_rows(const struct cursor *rows, struct reel_error *err)
{
	static const char mark[] = "Code: ";

	if (!rows->failed)
		return true;
	const char *message = memmem(rows->data, rows->size, mark, strlen(mark));

	if (message) {
		size_t length = (const char *)rows->data + rows->size - message;

		length -= message[length - 1] == '\n';
		return fail(err, REEL_SYSTEM, "the server failed in mid-reply: %.*s",
			    (int)MIN(length, sizeof err->message), message);
	}
	fail(err, REEL_CORRUPT, "the reply is not valid at byte %zu", rows->at);
	return advise(err,
		      "check that this is ClickHouse's HTTP port, and that only 'perfreel push' "
		      "writes to the database");
}
