#include "fleet/clickhouse/schema.h"

#include "profile/code.h"

/* Raise it when a column, or the way that a hash is computed, changes. */
enum { SCHEMA_VERSION = 1 };

/* A row that is sent again has the same key and shard, so it replaces the first. */
static const struct table_definition {
	const char *name, *columns, *order, *shard_by;
	unsigned granularity;
} tables[] = {
	{
		.name = "locations",
		.columns = "day Date, hash UInt64, kind Enum8('user' = 0, 'kernel' = 1, 'jit' = 2, "
			   "'hypervisor' = 3, 'guest_kernel' = 4, 'guest_user' = 5, 'pseudo' = 6), "
			   "dso String, path String, build_id String, address UInt64, "
			   "functions Array(String), files Array(String), lines Array(UInt32)",
		.order = "hash",
		.shard_by = "hash",
		.granularity = 1024,
	},
	{
		.name = "stacks",
		.columns = "day Date, hash UInt64, locations Array(UInt64)",
		.order = "hash",
		.shard_by = "hash",
		.granularity = 1024,
	},
	{
		.name = "summaries",
		.columns = "day Date, host String, first_ns UInt64, last_ns UInt64, id UInt64, "
			   "series Nested(event String, unit String, label_keys Array(String), "
			   "label_values Array(String), stacks Array(UInt64), "
			   "samples Array(UInt64), weights Array(UInt64))",
		.order = "(host, last_ns, id)",
		.shard_by = "id",
		.granularity = 16,
	},
};

_Static_assert(CODE_USER == 0 && CODE_KERNEL == 1 && CODE_JIT == 2 && CODE_PSEUDO == 6 &&
		       CODE_PYTHON == 7 && CODE_KIND_COUNT == 8,
	       "locations.kind stores these");

/* `cluster` is NULL if any will do, and empty for none. */
static bool check_version(struct clickhouse *server, const char *cluster, struct reel_error *err)
{
	SCOPED_BUFFER sql = { 0 };
	SCOPED_BUFFER reply = { 0 };

	put_format(&sql,
		   "SELECT " ROW_MARK ", toUInt32(version), cluster FROM `%s`.perfreel_schema",
		   server->database);
	if (!clickhouse_run(server, &sql, &reply, err))
		return false;
	struct cursor rows = rows_in(&reply);
	bool has_row = take_row(&rows);
	uint32_t version = take_u32(&rows);
	struct cursor made_for = take_row_bytes(&rows);

	rows.failed |= !has_row || cursor_left(&rows);
	if (check_rows(&rows, err) && version != SCHEMA_VERSION) {
		fail(err, REEL_UNSUPPORTED, "the schema has version %u, and this perfreel knows %d",
		     version, SCHEMA_VERSION);
		error_advise(err, "use the perfreel that made the tables, or another database");
	} else if (!rows.failed && cluster &&
		   (made_for.size != strlen(cluster) ||
		    (made_for.data && memcmp(made_for.data, cluster, made_for.size) != 0))) {
		fail(err, REEL_INVALID, "the tables were made %s%.*s",
		     made_for.size ? "with --cluster " : "without --cluster",
		     (int)MIN(made_for.size, 200), made_for.data);
		error_advise(err,
			     "do the same now, or leave out --create, or use another database");
	} else if (!rows.failed) {
		return true;
	}
	server->failure = SEND_BLOCKED;
	return false;
}

bool clickhouse_check_schema(struct clickhouse *server, struct reel_error *err)
{
	return check_version(server, NULL, err);
}

static bool check_cluster(struct clickhouse *server, const char *cluster, struct reel_error *err)
{
	SCOPED_BUFFER sql = { 0 };
	SCOPED_BUFFER reply = { 0 };

	put_format(&sql, "SELECT " ROW_MARK " FROM system.clusters WHERE cluster = '%s'", cluster);
	if (!clickhouse_run(server, &sql, &reply, err))
		return false;
	if (reply.size)
		return true;
	server->failure = SEND_BLOCKED;
	fail(err, REEL_INVALID, "the server knows no cluster '%s'", cluster);
	return advise(err, "name one from remote_servers in its configuration");
}

static bool create_table(struct clickhouse *server, const struct table_definition *table,
			 const char *cluster, struct reel_error *err)
{
	const char *database = server->database;
	SCOPED_BUFFER sql = { 0 };

	put_format(&sql,
		   "CREATE TABLE IF NOT EXISTS `%s`.%s%s (%s) ENGINE = ReplacingMergeTree "
		   "PARTITION BY day ORDER BY %s SETTINGS index_granularity = %u",
		   database, table->name, cluster ? "_local" : "", table->columns, table->order,
		   table->granularity);
	if (!clickhouse_run(server, &sql, NULL, err))
		return false;
	if (!cluster)
		return true;
	put_format(&sql,
		   "CREATE TABLE IF NOT EXISTS `%s`.%s (%s) "
		   "ENGINE = Distributed('%s', '%s', '%s_local', %s)",
		   database, table->name, table->columns, cluster, database, table->name,
		   table->shard_by);
	return clickhouse_run(server, &sql, NULL, err);
}

bool clickhouse_create_schema(struct clickhouse *server, const char *cluster,
			      struct reel_error *err)
{
	SCOPED_BUFFER sql = { 0 };

	assert(!cluster || clickhouse_name_is_plain(cluster));
	put_format(&sql, "CREATE DATABASE IF NOT EXISTS `%s`", server->database);
	if ((cluster && !check_cluster(server, cluster, err)) ||
	    !clickhouse_run(server, &sql, NULL, err))
		return false;
	/* The version comes first, so that no table is ever added to another schema. */
	put_format(&sql,
		   "CREATE VIEW IF NOT EXISTS `%s`.perfreel_schema AS "
		   "SELECT %d AS version, '%s' AS cluster",
		   server->database, SCHEMA_VERSION, cluster ?: "");
	if (!clickhouse_run(server, &sql, NULL, err) || !check_version(server, cluster ?: "", err))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (!create_table(server, &tables[i], cluster, err))
			return false;
	return true;
}
