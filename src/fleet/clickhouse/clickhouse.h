/* ClickHouse as a store of summaries, over its HTTP interface. docs/clickhouse.md has the schema.
 */
#pragma once

#include "fleet/destination.h"

static inline bool clickhouse_is_url(const char *text)
{
	return starts_with(text, "clickhouse://") || starts_with(text, "clickhouses://");
}

struct destination *clickhouse_destination_open(const struct destination_options *options,
						struct reel_error *err);
