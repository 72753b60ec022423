#include "fleet/clickhouse/client.h"

#include <ctype.h>
#include <inttypes.h>
#include <libdeflate.h>

#include "base/units.h"

#define MAX_REPLY_SIZE (1024 * MIB)
#define DEFAULT_MAX_QUERY_SIZE (256 * KIB)

enum { HTTP_PORT = 8123, HTTPS_PORT = 8443, HASHES_PER_QUERY = 12000 };

/* A user's profile may let a query return only part of its result, so these are always given. Rows
 * of summaries are wide, so blocks of the default 65,536 would take gigabytes. */
#define SELECT_SETTINGS                                                                   \
	"default_format=RowBinary&wait_end_of_query=1&skip_unavailable_shards=0&"         \
	"read_overflow_mode=throw&group_by_overflow_mode=throw&sort_overflow_mode=throw&" \
	"result_overflow_mode=throw&timeout_overflow_mode=throw&set_overflow_mode=throw&" \
	"max_block_size=256"

bool clickhouse_name_is_plain(const char *name)
{
	const char *at = name;

	while ((isascii(*at) && isalnum(*at)) || *at == '_' || *at == '-')
		at++;
	return at > name && !*at;
}

bool clickhouse_open(struct clickhouse *server, const char *url, struct http_options options,
		     struct reel_error *err)
{
	bool is_secure = starts_with(url, "clickhouses:");

	options.default_user = "default";
	*server = (struct clickhouse){
		.http = http_open(url, is_secure ? "https" : "http",
				  is_secure ? HTTPS_PORT : HTTP_PORT, &options, err),
	};
	if (!server->http)
		return false;
	const char *path = http_path(server->http);

	server->database = path + (*path == '/');
	if (clickhouse_name_is_plain(server->database))
		return true;
	fail(err, REEL_INVALID,
	     "the URL must end in a database's name, of letters, digits, _ and -");
	return advise(err, "write it as clickhouse://[USER@]HOST[:PORT]/DATABASE");
}

void clickhouse_close(struct clickhouse *server)
{
	http_close(MOVE(server->http));
}

/* The codes, from ClickHouse's ErrorCodes.cpp, that call for more than another try. */
enum {
	NO_SUCH_COLUMN_IN_TABLE = 16,
	UNKNOWN_IDENTIFIER = 47,
	TYPE_MISMATCH = 53,
	UNKNOWN_TABLE = 60,
	SYNTAX_ERROR = 62,
	UNKNOWN_DATABASE = 81,
	UNKNOWN_SETTING = 115,
	READONLY = 164,
	UNKNOWN_USER = 192,
	WRONG_PASSWORD = 193,
	REQUIRED_PASSWORD = 194,
	IP_ADDRESS_NOT_ALLOWED = 195,
	NETWORK_ERROR = 210,
	ALL_CONNECTION_TRIES_FAILED = 279,
	DATABASE_ACCESS_DENIED = 291,
	SETTING_CONSTRAINT_VIOLATION = 452,
	ACCESS_DENIED = 497,
	AUTHENTICATION_FAILED = 516,
};

/* Makes one line of it, without the wrapping that 18.16 gives each exception. */
static void put_exception(struct buffer *b, const char *text)
{
	static const char *const noise[] = { "e.displayText() = ", ", e.what() = DB::Exception",
					     ", e.what() = DB::NetException" };

	while (*text) {
		size_t skipped = 0, spaces = strspn(text, " \r\n");

		for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
			skipped += starts_with(text, noise[i]) ? strlen(noise[i]) : 0;
		if (!skipped && text[spaces])
			put_u8(b, spaces ? ' ' : *text);
		text += skipped ?: spaces ?: 1;
	}
}

/* 18.16 answers 500 to a lack of rights, and 404 to some faults in SQL, so the code decides. */
static bool fail_exception(struct clickhouse *server, const char *text, struct reel_error *err)
{
	SCOPED_BUFFER message = { 0 };

	put_exception(&message, text);
	fail(err, REEL_SYSTEM, "%s", buffer_string(&message));
	server->failure = SEND_BLOCKED;
	switch (strtol(text + strlen("Code: "), NULL, 10)) {
	case UNKNOWN_USER:
	case WRONG_PASSWORD:
	case REQUIRED_PASSWORD:
	case AUTHENTICATION_FAILED:
		return advise(err, HTTP_CREDENTIALS_ADVICE);
	case READONLY:
	case IP_ADDRESS_NOT_ALLOWED:
	case DATABASE_ACCESS_DENIED:
	case SETTING_CONSTRAINT_VIOLATION:
	case ACCESS_DENIED:
		return advise(err,
			      "use a user who may change settings and SELECT from this database, "
			      "and to push, INSERT too");
	case UNKNOWN_TABLE:
	case UNKNOWN_DATABASE:
		return advise(err,
			      "check the database's name, or make the tables with 'perfreel push "
			      "--create'; in a cluster, do so on each server, with --cluster NAME");
	case NO_SUCH_COLUMN_IN_TABLE:
	case UNKNOWN_IDENTIFIER:
	case TYPE_MISMATCH:
	case SYNTAX_ERROR:
	case UNKNOWN_SETTING:
		return advise(err, "this needs ClickHouse 18.16 or later, and tables that "
				   "'perfreel push --create' made");
	case NETWORK_ERROR:
	case ALL_CONNECTION_TRIES_FAILED:
		error_advise(err, "a shard is down; try again once it is back");
		/* fall through */
	default:
		server->failure = SEND_RETRY;
		return false;
	}
}

static bool post(struct clickhouse *server, struct buffer *target, struct http_request request,
		 struct reel_error *err)
{
	struct http_reply reply;

	server->failure = SEND_RETRY;
	request.target = buffer_string(target);
	if (!buffer_check(target, err))
		return false;
	if (http_post(server->http, &request, &reply, err)) {
		/* Only a SELECT has anything to say. */
		if (!*reply.text)
			return true;
		fail(err, REEL_SYSTEM, "unexpected reply: %.200s", reply.text);
	}
	if (starts_with(reply.text, "Code: "))
		return fail_exception(server, reply.text, err);
	if (!reply.is_transient && err->errnum != ECANCELED)
		server->failure = reply.status == 413 ? SEND_REJECTED : SEND_BLOCKED;
	return false;
}

static bool receive_rows(void *context, const void *bytes, size_t size, struct reel_error *err)
{
	struct buffer *rows = context;

	put_bytes(rows, bytes, size);
	if (rows->size <= MAX_REPLY_SIZE)
		return buffer_check(rows, err);
	fail(err, REEL_UNSUPPORTED, "the reply is larger than %s",
	     describe_size(MAX_REPLY_SIZE).text);
	return advise(err, "ask for a shorter span, or sort by fewer labels");
}

bool clickhouse_run(struct clickhouse *server, struct buffer *sql, struct buffer *rows,
		    struct reel_error *err)
{
	struct http_request request = { .body = sql->data, .size = sql->size };
	SCOPED_BUFFER target = { 0 };

	sql->size = 0;
	put_text(&target, rows ? "/?" SELECT_SETTINGS : "/");
	if (rows) {
		rows->size = 0;
		request.receive = receive_rows;
		request.context = rows;
	}
	/* The query that a shard gets is rewritten, and longer. */
	if (rows && request.size > DEFAULT_MAX_QUERY_SIZE / 4)
		put_format(&target, "&max_query_size=%zu", 4 * request.size);
	return buffer_check(sql, err) && post(server, &target, request, err);
}

static bool put_gzipped(struct buffer *into, const struct buffer *from)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
	size_t room = compressor ? libdeflate_gzip_compress_bound(compressor, from->size) : 0;
	uint8_t *to = room ? buffer_room(into, room) : NULL;

	if (to)
		into->size +=
			libdeflate_gzip_compress(compressor, from->data, from->size, to, room);
	libdeflate_free_compressor(compressor);
	return to;
}

bool clickhouse_insert(struct clickhouse *server, const char *table, const struct buffer *rows,
		       struct reel_error *err)
{
	static const char *const headers[] = { "Content-Encoding: gzip",
					       "Content-Type: application/octet-stream", NULL };
	SCOPED_BUFFER target = { 0 };
	SCOPED_BUFFER body = { 0 };

	if (rows->failed || !put_gzipped(&body, rows))
		return fail_no_memory(err);
	/* Without the setting, a Distributed table says yes while a shard is still down. */
	put_format(&target,
		   "/?insert_distributed_sync=1&query=INSERT+INTO+%%60%s%%60.%s+FORMAT+RowBinary",
		   server->database, table);
	return post(
		server, &target,
		(struct http_request){ .headers = headers, .body = body.data, .size = body.size },
		err);
}

static int compare_hashes(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The hashes go in one string, which the server parses far faster than a list of literals. They are
 * sorted, so that each query reads its own range of the table. */
static void put_lookup(struct buffer *sql, const char *database, const struct name_lookup *lookup,
		       const uint64_t *hashes, size_t count)
{
	put_format(sql,
		   "SELECT " ROW_MARK
		   ", hash%s FROM `%s`.%s FINAL WHERE day BETWEEN toDate(%u) AND "
		   "toDate(%u) AND hash BETWEEN %" PRIu64 " AND %" PRIu64 " AND hash IN "
		   "(SELECT toUInt64(arrayJoin(splitByChar(' ', '",
		   lookup->columns, database, lookup->table, lookup->first_day, lookup->last_day,
		   hashes[0], hashes[count - 1]);
	for (size_t i = 0; i < count; i++)
		put_format(sql, "%s%" PRIu64, i ? " " : "", hashes[i]);
	put_format(sql, "'))) AS wanted)%s", lookup->is_ordered ? " ORDER BY hash" : "");
}

bool clickhouse_look_up(struct clickhouse *server, const struct name_lookup *lookup,
			hash_list *hashes, struct reel_error *err)
{
	SCOPED_BUFFER sql = { 0 };
	SCOPED_BUFFER rows = { 0 };

	array_sort(hashes, compare_hashes);
	for (size_t done = 0; done < hashes->count; done += HASHES_PER_QUERY) {
		put_lookup(&sql, server->database, lookup, hashes->items + done,
			   MIN(hashes->count - done, HASHES_PER_QUERY));
		if (!clickhouse_run(server, &sql, &rows, err) ||
		    !lookup->receive(lookup->context, rows_in(&rows), err))
			return false;
	}
	return true;
}

void put_sql_string(struct buffer *sql, const char *text)
{
	put_u8(sql, '\'');
	for (; *text; text++)
		if ((isascii(*text) && isalnum(*text)) || strchr("_-.", *text))
			put_u8(sql, *text);
		else
			put_format(sql, "\\x%02X", (uint8_t)*text);
	put_u8(sql, '\'');
}
