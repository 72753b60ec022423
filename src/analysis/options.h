/* What to read, and how. */
#pragma once

#include <stdatomic.h>

#include "query/filter.h"
#include "symbol/cache.h"

struct profile_server;

/* Everything that this points to must outlive the analysis. */
struct analysis_options {
	name_list inputs; /* at least one, in any order; a directory stands for its files */
	const struct profile_server *server; /* may be NULL */
	bool accepts_profiles; /* pprof and folded inputs too, which only profile_load can read */
	bool folded_is_any_event; /* so --event chooses only among the events of other inputs */

	struct filter_options filters;
	const char *time; /* as perf's --time: "1.5,2.5", "10%/2", "0%-10%,30%-40%"; or NULL */
	/* With TIME_OFF and TIME_WALL there is one event, and its weights are nanoseconds. */
	enum time_kind time_kind;
	uint64_t min_wait, max_wait; /* others are left out; 0: no limit */
	bool with_off_cpu_event;     /* with TIME_CPU, treat the "off-cpu" event like any other */
	bool shows_sideband; /* so a file may matter although its samples lie outside `time` */

	struct symbol_options symbols; /* its notices are ignored */
	/* May be NULL. Else that of another analysis with the same `symbols`, which reports the
	 * missing binaries of both. */
	struct symbol_cache *symbol_cache;
	unsigned max_stack; /* 0: no limit */
	bool no_inline;
	bool source_lines;

	unsigned workers; /* 0: one for each CPU; 1: no thread but the caller's */
	/* The most memory that sorting by time may use. With a limit, batches copy their records
	 * instead of pinning the reader's blocks. 0: the reader's default. */
	uint64_t order_bytes;
	const char *side; /* of a diff, which the closing summary names; or NULL */
	struct notices notices;
	struct progress progress;
	const atomic_bool *cancel; /* may be NULL; once it is set, reading fails with ECANCELED */
};

static inline bool takes_totals(const struct analysis_options *options)
{
	return options->accepts_profiles && !options->time;
}
