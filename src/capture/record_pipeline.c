#include "capture/record_pipeline.h"

#include <malloc.h>

#include "base/system.h"
#include "format/ext_record.h"

#define MAX_BLOCK_SIZE (2 * MIB)
#define MIN_BLOCK_SIZE (128 * KIB)
#define TIDY_INTERVAL_NS (400 * NS_PER_MS)
#define REAP_INTERVAL_NS NS_PER_SECOND
#define TRIM_INTERVAL_NS (10 * NS_PER_SECOND)
/* The bounds on how long draining waits for a file that is slow to read. */
#define MIN_STALL_NS (50 * NS_PER_MS)
#define MAX_STALL_NS (200 * NS_PER_MS)
/* How long the end of a recording waits for such files' build-ids. */
#define FINAL_WAIT_NS (2 * NS_PER_SECOND)
_Static_assert(MIN_BLOCK_SIZE >= RECORD_MAX_SIZE, "an empty block must fit any record");

enum { CPUS_PER_WORKER = 4, MAX_WORKERS = 16, QUEUED_BLOCKS = 4, BLOCKS_PER_FILE = 4 };
enum { TYPICAL_SAMPLE_SIZE = 512 }; /* with a call chain, but no stack dump */

static bool pack_chunk(void *context, unsigned worker, void *chunk, struct reel_error *err)
{
	return record_chunk_is_aux(chunk) ||
	       packer_pack(((struct record_pipeline *)context)->packer, worker, chunk, err);
}

static bool deliver_chunk(void *context, void *chunk, struct reel_error *err)
{
	struct record_pipeline *pipeline = context;
	const struct record_chunk *ready = chunk;

	pipeline->rounds_packed += ready->end != ROUND_CONTINUES;
	if (pipeline->coalescer.compressor.level && !record_chunk_is_aux(chunk) &&
	    !coalesce(&pipeline->coalescer, chunk, &ready, err))
		return false;
	return !ready || sink_write(pipeline->sink, ready, err);
}

static void release_chunk(UNUSED void *context, void *chunk)
{
	record_chunk_free(chunk);
}

static unsigned worker_count(bool has_heavy_work)
{
	unsigned cpus = usable_cpus();

	return has_heavy_work ? MIN(MAX(cpus / CPUS_PER_WORKER, MIN(cpus, 2)), MAX_WORKERS) : 1;
}

/* Returns the time in which the samples would half fill a ring. */
static uint64_t affordable_stall(const struct event_plan *plan, uint64_t ring_size)
{
	uint64_t sample_size = TYPICAL_SAMPLE_SIZE;

	array_for (event, &plan->events)
		sample_size = MAX(sample_size, TYPICAL_SAMPLE_SIZE + event->attr.sample_stack_user);
	uint64_t ns = ring_size / 2 / sample_size * NS_PER_SECOND / MAX(plan_sample_rate(plan), 1);

	return MIN(MAX(ns, MIN_STALL_NS), MAX_STALL_NS);
}

static bool start_tracker(struct record_pipeline *pipeline, const struct event_target *target,
			  int wake_fd, struct reel_error *err)
{
	const struct event_plan *plan = pipeline->layout.plan;
	struct tracker_options options = {
		.record = pipeline->options,
		.plan = plan,
		.target = target,
		.history = plan_unwinds_live(plan) ? &pipeline->history : NULL,
		.python = pipeline->counters->python,
		.ring_bytes = pipeline->rings->sample_ring_size * target->online.count,
		.wake_fd = wake_fd,
		.max_stall_ns = affordable_stall(plan, pipeline->rings->sample_ring_size),
	};

	pipeline->history = MAP_HISTORY_EMPTY;
	return tracker_start(&pipeline->tracker, &options, err);
}

static bool start_threads(struct record_pipeline *pipeline, const struct event_target *target,
			  struct reel_error *err)
{
	const struct record_options *options = pipeline->options;
	uint64_t file_limit =
		MIN(sink_file_limit(pipeline->sink) ?: UINT64_MAX, options->max_size ?: UINT64_MAX);
	/* A file ends only between blocks, so a small size limit needs small blocks. */
	size_t block_size = MAX(MIN(file_limit / BLOCKS_PER_FILE, MAX_BLOCK_SIZE), MIN_BLOCK_SIZE);
	struct packer_options packing = {
		.layout = &pipeline->layout,
		.history = pipeline->tracker.history,
		.python = pipeline->tracker.python,
		.wakeups = pipeline->tracker.wakeups,
		.jitdumps = pipeline->tracker.jitdumps,
		.cgroups = pipeline->tracker.cgroups.names && pipeline->tracker.watch.store
				   ? &pipeline->tracker.cgroups
				   : NULL,
		.workers = worker_count(options->io.level || pipeline->tracker.history),
		.level = pipeline->tracker.history ? 0 : options->io.level,
		.tracks_offcpu = options->sampling.off_cpu && rotation_is_on(&options->rotation),
	};
	struct pipeline_options stages = {
		.workers = packing.workers,
		.depth = packing.workers + QUEUED_BLOCKS + options->io.extra_blocks,
		.context = pipeline,
		.work = pack_chunk,
		.deliver = deliver_chunk,
		.release = release_chunk,
	};

	if (pipeline->tracker.history)
		pipeline->coalescer =
			(struct chunk_coalescer){ .compressor = { .level = options->io.level },
						  .min_bytes = block_size / 2 };
	if (!(pipeline->packer = packer_new(&packing, err)) ||
	    !(pipeline->stages = pipeline_start(&stages, err)))
		return false;
	pipeline->full_sideband = block_size / 2;
	struct drain_options draining = {
		.rings = pipeline->rings,
		.layout = &pipeline->layout,
		.target = target,
		.io = &options->io,
		.pipeline = pipeline->stages,
		.history = pipeline->tracker.history,
		.python = pipeline->tracker.python,
		.block_size = block_size,
	};
	return (pipeline->drain = drain_start(&draining, err));
}

bool record_pipeline_open(struct record_pipeline *pipeline, const struct record_options *options,
			  const struct event_target *target, struct ring_set *rings,
			  const struct counter_set *counters, struct clock_log *clock_log,
			  int wake_fd, struct reel_error *err)
{
	*pipeline = (struct record_pipeline){ .options = options,
					      .rings = rings,
					      .counters = counters,
					      .layout.clock_log = clock_log };
	if (plan_uses_ring(counters->plan, RING_AUX) &&
	    !(pipeline->layout.aux = pipeline->aux = aux_open(counters, options, err)))
		return false;
	return record_layout_init(&pipeline->layout, counters, err) &&
	       (pipeline->sink = sink_open(options, &pipeline->layout, wake_fd, err)) &&
	       start_tracker(pipeline, target, wake_fd, err) &&
	       start_threads(pipeline, target, err);
}

void record_pipeline_close(struct record_pipeline *pipeline)
{
	pipeline_free(pipeline->stages);
	drain_free(pipeline->drain);
	packer_free(pipeline->packer);
	coalescer_free(&pipeline->coalescer);
	sink_free(pipeline->sink);
	map_history_free(&pipeline->history);
	tracker_free(&pipeline->tracker);
	record_layout_free(&pipeline->layout);
	aux_close(pipeline->aux);
}

bool record_pipeline_read_sideband(struct record_pipeline *pipeline, struct reel_error *err)
{
	return tracker_read(&pipeline->tracker, &pipeline->rings->of[RING_SIDEBAND], err);
}

bool record_pipeline_has_full_sideband(const struct record_pipeline *pipeline)
{
	return pipeline->tracker.ready.size >= pipeline->full_sideband;
}

static bool send_sideband(struct record_pipeline *pipeline, struct reel_error *err)
{
	if (!pipeline->tracker.ready.size)
		return true;
	struct record_chunk *chunk = NEW(struct record_chunk, err);

	if (!chunk)
		return false;
	chunk->sideband = pipeline->tracker.ready;
	pipeline->tracker.ready = (struct buffer){ 0 };
	return pipeline_submit(pipeline->stages, chunk, err);
}

static bool send_trace(void *context, struct buffer *trace, struct reel_error *err)
{
	struct record_chunk *chunk = NEW(struct record_chunk, err);

	if (!chunk)
		return false;
	chunk->packed = *trace;
	chunk->stats.aux_bytes = trace->size;
	*trace = (struct buffer){ 0 };
	return pipeline_submit(((struct record_pipeline *)context)->stages, chunk, err);
}

static bool drain_aux(struct record_pipeline *pipeline, struct reel_error *err)
{
	SCOPED_BUFFER records = { 0 };

	return !pipeline->aux ||
	       (aux_drain(pipeline->aux, &records,
			  (struct aux_trace_sink){ .take = send_trace, .context = pipeline },
			  err) &&
		drain_put(pipeline->drain, &records, err));
}

static bool dump_backward_rings(struct record_pipeline *pipeline, struct reel_error *err)
{
	SCOPED_BUFFER records = { 0 };

	array_for (ring, &pipeline->rings->of[RING_BACKWARD]) {
		records.size = 0;
		ring_read_backward(ring, &records);
		if (!record_pipeline_read_sideband(pipeline, err) ||
		    !send_sideband(pipeline, err) || !drain_put(pipeline->drain, &records, err))
			return false;
	}
	return true;
}

/* An extension record is a FINISHED_ROUND with a payload, so a round can have only one. */
static void put_round_marker(struct record_pipeline *pipeline, struct buffer *marker,
			     enum round_end end, uint64_t clock_time)
{
	uint64_t newly_lost = pipeline->tracker.lost - pipeline->lost_sideband_written;
	/* Anchors come first, so that a reader has them before it releases the samples that follow
	 * a step. But a round that ends a file has no next round to leave anything to. */
	bool has_last_word = end >= ROUND_ENDS_FILE && (newly_lost || clock_time);

	if (!has_last_word && clock_log_announce(pipeline->layout.clock_log, marker))
		return;
	if (!newly_lost && !clock_time) {
		put_empty_record(marker, RECORD_FINISHED_ROUND);
		return;
	}
	size_t start = ext_record_begin(marker, newly_lost ? EXT_LOST_SIDEBAND : EXT_CLOCK, 1);

	put_u64(marker, newly_lost ?: clock_time);
	record_end(marker, start);
	pipeline->lost_sideband_written += newly_lost;
}

static bool end_round(struct record_pipeline *pipeline, enum round_end end, uint64_t clock_time,
		      struct reel_error *err)
{
	SCOPED_BUFFER marker = { 0 };

	/* Overwrite rings deliver old samples late, so FINISHED_ROUND is valid only after a
	 * dump. */
	if (end >= ROUND_ENDS_FILE || !pipeline->rings->of[RING_BACKWARD].count)
		put_round_marker(pipeline, &marker, end, clock_time);
	pipeline->rounds_ended++;
	return drain_end_round(pipeline->drain, &marker,
			       (struct record_chunk){ .end = end, .clock_time = clock_time }, err);
}

/* A blocked thread produces no records, so with --off-cpu each round records the current time. */
static uint64_t read_clock(const struct record_pipeline *pipeline)
{
	const struct sampling_options *sampling = &pipeline->options->sampling;

	return sampling->off_cpu && sampling->has_clock ? clock_ns(sampling->clock) : 0;
}

bool record_pipeline_pass(struct record_pipeline *pipeline, enum round_end end,
			  struct reel_error *err)
{
	uint64_t clock_time = read_clock(pipeline);

	if (!drain_aux(pipeline, err))
		return false;
	/* Snapshot the heads first, so that the sideband read next covers every sample of the
	 * pass. */
	uint64_t round_bytes = drain_snapshot_heads(pipeline->drain);

	/* With AUX tracing every pass ends a round, because a file may end only where it has all
	 * the context switches that its trace data needs. */
	if (pipeline->aux || drain_can_fill_round(pipeline->drain, round_bytes))
		end = MAX(end, ROUND_IS_FULL);
	python_tracker_read(pipeline->tracker.python);
	if (!record_pipeline_read_sideband(pipeline, err) ||
	    !tracker_resolve_python(&pipeline->tracker, pipeline->rounds_ended, err))
		return false;
	if (record_pipeline_has_full_sideband(pipeline))
		end = MAX(end, ROUND_IS_FULL);
	if (end == ROUND_ENDS_FILE)
		jit_watch_flush(&pipeline->tracker.jit);
	/* A stream is written even when idle, to detect that its reader has exited. So is a slice,
	 * to let a live view decay. */
	if (round_bytes || pipeline->aux || pipeline->tracker.ready.size || clock_time ||
	    end >= ROUND_ENDS_FILE || sink_is_stream(pipeline->sink) ||
	    pipeline->options->slices.take)
		pipeline->pending_rounds = 2;
	if (!pipeline->pending_rounds)
		return true;
	pipeline->pending_rounds -= end != ROUND_CONTINUES;
	return send_sideband(pipeline, err) &&
	       drain_pass(pipeline->drain, end != ROUND_CONTINUES, err) &&
	       (end < ROUND_ENDS_FILE || dump_backward_rings(pipeline, err)) &&
	       (end == ROUND_CONTINUES || end_round(pipeline, end, clock_time, err));
}

static bool snapshot_aux(struct record_pipeline *pipeline, struct reel_error *err)
{
	return aux_snapshot(pipeline->aux,
			    (struct aux_trace_sink){ .take = send_trace, .context = pipeline },
			    err);
}

bool record_pipeline_snapshot(struct record_pipeline *pipeline, struct reel_error *err)
{
	return snapshot_aux(pipeline, err) && record_pipeline_pass(pipeline, ROUND_IS_DUE, err);
}

bool record_pipeline_check(struct record_pipeline *pipeline, struct reel_error *err)
{
	struct file_finalizer *finalizer = sink_finalizer(pipeline->sink);

	return pipeline_check(pipeline->stages, err) &&
	       (!finalizer || finalizer_check(finalizer, err));
}

static bool advance_audit(struct record_pipeline *pipeline, struct reel_error *err)
{
	struct sideband_tracker *tracker = &pipeline->tracker;

	/* The next round has the last of the samples that were taken before /proc was read. */
	if (proc_audit_poll(&tracker->audit)) {
		pipeline->audit_round = pipeline->rounds_ended + 1;
		pipeline->pending_rounds = MAX(pipeline->pending_rounds, 1);
	}
	return !tracker->audit.has_findings || pipeline->rounds_packed < pipeline->audit_round ||
	       tracker_apply_audit(tracker, err);
}

/* A stall fills every block and buffer once, and they would stay resident for good. */
static void trim_if_due(struct record_pipeline *pipeline, uint64_t now)
{
	pipeline->trimmed_at = pipeline->trimmed_at ?: now;
	if (now - pipeline->trimmed_at < TRIM_INTERVAL_NS)
		return;
	pipeline->trimmed_at = now;
	drain_free_idle_blocks(pipeline->drain);
	if (pipeline->options->trims_heap)
		malloc_trim(0);
}

bool record_pipeline_tidy(struct record_pipeline *pipeline, uint64_t now, struct reel_error *err)
{
	struct sideband_tracker *tracker = &pipeline->tracker;

	python_tracker_poll(tracker->python);
	python_tracker_release(tracker->python, pipeline->rounds_packed);
	if (!advance_audit(pipeline, err))
		return false;
	/* The rest walks the process table, so it is rate-limited. */
	if (now - pipeline->tidied_at < TIDY_INTERVAL_NS)
		return true;
	pipeline->tidied_at = now;
	/* This is read first, so that the processes that it lets go have been noted as sampled. */
	uint64_t settled = sink_progress(pipeline->sink).settled_time;

	if (!tracker_collect(tracker, 0, err) ||
	    !proc_audit_start(&tracker->audit, tracker->newest_time, err))
		return false;
	if (now - pipeline->reaped_at >= REAP_INTERVAL_NS) {
		pipeline->reaped_at = now;
		tracker_reap(tracker, settled + 1);
	}
	trim_if_due(pipeline, now);
	return true;
}

/* The kernel writes a LOST record only when a later record fits, so the final loss appears only in
 * the PERF_FORMAT_LOST totals. This stores each listed event's total in `lost`, and clears
 * *is_known if the kernel provides no totals. */
static bool account_for_loss(struct record_pipeline *pipeline, uint64_t *lost, bool *is_known,
			     struct reel_error *err)
{
	const struct event_plan *plan = pipeline->layout.plan;
	uint64_t reported = sink_progress(pipeline->sink).stats.lost, total = 0, sideband = 0;
	struct sample_id sample_id = record_layout_sample_id(&pipeline->layout, 0);
	SCOPED_BUFFER record = { 0 };

	counters_read_lost(pipeline->counters, lost);
	for (size_t i = 0; i < plan->events.count; i++) {
		bool is_sideband = plan->events.items[i].ring == RING_SIDEBAND;

		*(is_sideband ? &sideband : &total) += lost[i];
		if (i >= plan->listed && !is_sideband)
			lost[0] += lost[i];
	}
	pipeline->tracker.lost = MAX(pipeline->tracker.lost, sideband);
	*is_known = total >= reported;
	if (total > reported)
		put_lost_record(&record, RECORD_LOST, total - reported, &sample_id);
	return drain_put(pipeline->drain, &record, err);
}

static bool flush_remaining(struct record_pipeline *pipeline, uint64_t *lost, bool *is_known,
			    struct reel_error *err)
{
	if ((pipeline->options->aux.snapshots_at_exit && !snapshot_aux(pipeline, err)) ||
	    !record_pipeline_pass(pipeline, ROUND_IS_LAST, err) ||
	    !pipeline_drain(pipeline->stages, err) ||
	    !tracker_collect(&pipeline->tracker, clock_ns(CLOCK_MONOTONIC) + FINAL_WAIT_NS, err))
		return false;
	watch_warn_of_overdue(&pipeline->tracker.watch);
	python_tracker_warn_of_misses(pipeline->tracker.python);
	if (pipeline->aux)
		aux_warn_of_gaps(pipeline->aux);
	return send_sideband(pipeline, err) && account_for_loss(pipeline, lost, is_known, err) &&
	       end_round(pipeline, ROUND_IS_LAST, 0, err) && pipeline_drain(pipeline->stages, err);
}

bool record_pipeline_finish(struct record_pipeline *pipeline, bool ok, struct reel_error *err)
{
	struct reel_error later;
	SCOPED_FREE uint64_t *lost =
		allocate(pipeline->layout.plan->events.count, sizeof *lost, ok ? err : &later);
	bool is_known = false;

	ok = ok && lost && flush_remaining(pipeline, lost, &is_known, err);
	pipeline_drain(pipeline->stages, &later);
	return sink_finish(pipeline->sink, is_known ? lost : NULL, ok ? err : &later) && ok;
}

void record_pipeline_totals(struct record_pipeline *pipeline, struct record_totals *totals)
{
	struct sink_progress progress = sink_progress(pipeline->sink);

	totals->samples = progress.stats.samples;
	totals->written_bytes = progress.bytes;
	totals->original_bytes = progress.stats.original_bytes;
	totals->compressed_bytes = pipeline->options->io.level ? progress.stats.packed_bytes : 0;
	totals->lost = progress.stats.lost;
	totals->lost_sideband = pipeline->tracker.lost;
	totals->failed_files = progress.failed_files;
	totals->reached_max_size = progress.is_at_max_size;
	totals->throttles = progress.stats.throttles;
	totals->truncated_stacks = progress.stats.truncated_stacks;
	totals->ring_bytes = pipeline->rings->sample_ring_size;
	totals->rings_were_full = pipeline->aux;
	array_for (ring, &pipeline->rings->of[RING_FORWARD])
		totals->rings_were_full |= ring->was_full;
}
