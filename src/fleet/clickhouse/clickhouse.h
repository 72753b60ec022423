/* ClickHouse as a store of summaries, over its HTTP interface. See docs/clickhouse.md. */
#pragma once

#include "analysis/server.h"
#include "fleet/destination.h"

extern const struct profile_server clickhouse_server;

struct destination *clickhouse_destination_open(const struct destination_options *options,
						struct reel_error *err);
