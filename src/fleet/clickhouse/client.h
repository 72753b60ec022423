/* Runs SQL on a ClickHouse server. All of it must suit both 18.16 and current releases. */
#pragma once

#include "fleet/clickhouse/row_binary.h"
#include "fleet/destination.h"
#include "fleet/http.h"

/* The first column of every SELECT. A server that fails in mid-reply has sent its status already,
 * and appends its message to the rows, so each row has to prove that it is one. */
#define ROW_MARK "toUInt8(1)"

struct clickhouse {
	struct http_client *http;
	const char *database; /* safe between backquotes */
	/* What the last failure means to a sender. */
	enum send_status failure;
};

/* Sends nothing yet. On failure too, close it afterwards. */
bool clickhouse_open(struct clickhouse *server, const char *url, struct http_options options,
		     struct reel_error *err);
void clickhouse_close(struct clickhouse *server);

/* Whether the name of a database or cluster needs no escapes. */
bool clickhouse_name_is_plain(const char *name);

/* Runs a statement, and empties `sql`. If `rows` is not NULL, it is a SELECT, and they are replaced
 * by its whole result as RowBinary. */
bool clickhouse_run(struct clickhouse *server, struct buffer *sql, struct buffer *rows,
		    struct reel_error *err);
/* The rows are RowBinary. Succeeds only once every shard has stored its part. */
bool clickhouse_insert(struct clickhouse *server, const char *table, const struct buffer *rows,
		       struct reel_error *err);

/* A query for rows of the table `stacks` or `locations`, one for each hash that it has. */
struct name_lookup {
	const char *table;
	const char *columns; /* those after the mark and the hash, each with a comma before it */
	unsigned first_day, last_day;
	row_receiver *receive;
	void *context;
	bool is_ordered; /* by hash */
};

/* Sorts the hashes. A long list takes several queries. */
bool clickhouse_look_up(struct clickhouse *server, const struct name_lookup *lookup,
			hash_list *hashes, struct reel_error *err);

/* Appends a string literal that holds any bytes. */
void put_sql_string(struct buffer *sql, const char *text);
