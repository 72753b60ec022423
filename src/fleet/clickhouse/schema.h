/* Makes and checks the tables. encode.c writes their columns, in their order. */
#pragma once

#include "fleet/clickhouse/client.h"

/* Makes what is missing on this one server. With a cluster, the tables that we use are Distributed
 * ones over NAME_local. */
bool clickhouse_create_schema(struct clickhouse *server, const char *cluster,
			      struct reel_error *err);
/* Fails unless the database has the schema that we know. */
bool clickhouse_check_schema(struct clickhouse *server, struct reel_error *err);
