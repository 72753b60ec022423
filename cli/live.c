#include "live.h"

#include <malloc.h>

#include "analysis/load.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/pipeline.h"
#include "base/system.h"

/* A symbol cache forgets nothing, so it is replaced this often. */
#define CACHE_LIFETIME_NS (600 * NS_PER_SECOND)

enum { MAX_WAITING_SLICES = 3 };

struct live_slice {
	struct profile profile;
	struct symbol_cache *symbols;
};

struct live {
	struct analysis_options analysis;
	struct profile_needs needs;
	struct recorder *recorder;
	struct pipeline *reader;
	pthread_t thread;
	bool has_thread;
	atomic_bool has_ended;
	struct reel_error failure; /* the recording thread's */
	uint64_t cache_expiry;	   /* the reader's, as is analysis.symbol_cache */

	pthread_mutex_t lock;			       /* for the rest */
	struct live_slice waiting[MAX_WAITING_SLICES]; /* the oldest first */
	size_t waiting_count;
	struct symbol_cache *taken_symbols;
};

/* The old cache is freed by live_take, so there must be only one of those at a time. */
static bool renew_symbols(struct live *live, struct reel_error *err)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	GUARD(&live->lock);

	if (now < live->cache_expiry || live->taken_symbols != live->analysis.symbol_cache)
		return true;
	struct symbol_cache *fresh = symbol_cache_new(&live->analysis.symbols, err);

	live->analysis.symbol_cache = fresh ?: live->analysis.symbol_cache;
	live->cache_expiry = now + CACHE_LIFETIME_NS;
	return fresh;
}

static struct live_slice pop_slice(struct live *live)
{
	struct live_slice oldest = live->waiting[0];

	memmove(live->waiting, live->waiting + 1, --live->waiting_count * sizeof oldest);
	return oldest;
}

static bool read_slice(void *context, void *job, struct reel_error *err)
{
	struct live *live = context;
	struct fd_path path = fd_path(*(int *)job);
	SCOPED_PROFILE profile = { 0 };

	if (!renew_symbols(live, err))
		return false;
	struct analysis_options options = live->analysis;

	options.inputs = (name_list){ .items = (const char *[]){ path.text }, .count = 1 };
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(&options, err);

	if (!analysis || !profile_load(&profile, analysis, &live->needs, err))
		return false;
	GUARD(&live->lock);

	struct live_slice slice = { profile, options.symbol_cache };

	profile = live->waiting_count == MAX_WAITING_SLICES ? pop_slice(live).profile
							    : (struct profile){ 0 };
	live->waiting[live->waiting_count++] = slice;
	return true;
}

static void release_slice(UNUSED void *context, void *job)
{
	close_fd(job);
	free(job);
}

static bool queue_slice(void *context, int fd, struct reel_error *err)
{
	struct live *live = context;
	int *job = NEW(int, err);

	if (!job) {
		close(fd);
		return false;
	}
	*job = fd;
	return pipeline_submit(live->reader, job, err);
}

static void *run_recorder(void *context)
{
	struct live *live = context;
	struct reel_error err;

	if (!recorder_run(live->recorder, &err) || !pipeline_drain(live->reader, &err))
		live->failure = err;
	live->has_ended = true;
	return NULL;
}

struct live *live_start(struct record_options *record, const struct analysis_options *analysis,
			const struct profile_needs *needs, struct reel_error *err)
{
	struct live *live = NEW(struct live, err);
	const struct pipeline_options stages = { .workers = 1,
						 .depth = 2,
						 .context = live,
						 .deliver = read_slice,
						 .release = release_slice };
	struct reel_error ignored;

	if (!live)
		return NULL;
	*live = (struct live){ .analysis = *analysis,
			       .needs = *needs,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	live->analysis.symbols.notices = analysis->notices;
	record->slices.take = queue_slice;
	record->slices.context = live;
	if (renew_symbols(live, err) && (live->reader = pipeline_start(&stages, err)) &&
	    (live->recorder = recorder_open(record, err)) && recorder_start(live->recorder, err) &&
	    (live->has_thread =
		     thread_start(&live->thread, "reel-record", run_recorder, live, err)))
		return live;
	live_finish(live, &(struct record_totals){ 0 }, &ignored);
	return NULL;
}

bool live_finish(struct live *live, struct record_totals *totals, struct reel_error *err)
{
	if (live->has_thread) {
		recorder_request_stop(live->recorder);
		pthread_join(live->thread, NULL);
		*totals = recorder_totals(live->recorder);
		symbol_cache_warn_of_missing(live->analysis.symbol_cache);
	}
	bool ok = live->failure.status == REEL_OK;

	if (!ok)
		*err = live->failure;
	recorder_close(live->recorder);
	pipeline_free(live->reader);
	while (live->waiting_count)
		profile_free(&live->waiting[--live->waiting_count].profile);
	if (live->taken_symbols != live->analysis.symbol_cache)
		symbol_cache_free(live->taken_symbols);
	symbol_cache_free(live->analysis.symbol_cache);
	free(live);
	return ok;
}

bool live_take(struct live *live, struct profile *profile)
{
	GUARD(&live->lock);

	if (!live->waiting_count)
		return false;
	struct live_slice slice = pop_slice(live);

	*profile = slice.profile;
	if (live->taken_symbols != slice.symbols) {
		symbol_cache_free(live->taken_symbols);
		/* malloc would keep the holes, and the next cache would not fill them all. */
		malloc_trim(0);
	}
	live->taken_symbols = slice.symbols;
	return true;
}

struct symbol_cache *live_symbols(const struct live *live)
{
	return live->taken_symbols;
}

bool live_has_ended(const struct live *live)
{
	return live->has_ended;
}

void live_request_dump(struct live *live)
{
	recorder_request_switch(live->recorder);
}
