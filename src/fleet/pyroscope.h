/* Pyroscope's /ingest, which takes pprof. */
#pragma once

#include "fleet/destination.h"

/* The URL is pyroscope+http://[USER@]HOST[:PORT][/PREFIX], or +https. */
struct destination *pyroscope_open(const struct destination_options *options,
				   struct reel_error *err);
