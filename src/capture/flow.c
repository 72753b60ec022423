#include "capture/flow.h"

#include "base/system.h"
#include "format/ext_record.h"

#define MAX_BLOCK (2 * MIB)
#define MIN_BLOCK (128 * KIB)

enum { CPUS_PER_WORKER = 4, MAX_WORKERS = 16, WAITING_BLOCKS = 4, BLOCKS_PER_FILE = 4 };

static bool pack_parcel(void *context, unsigned worker, void *parcel, struct reel_error *err)
{
	return parcel_is_aux(parcel) ||
	       packer_pack(((struct flow *)context)->packer, worker, parcel, err);
}

static bool deliver_parcel(void *context, void *parcel, struct reel_error *err)
{
	struct flow *flow = context;
	const struct parcel *ready = parcel;

	if (flow->coalescer.compressor.level && !parcel_is_aux(parcel) &&
	    !coalesce(&flow->coalescer, parcel, &ready, err))
		return false;
	return !ready || sink_take(flow->sink, ready, err);
}

static void release_parcel(UNUSED void *context, void *parcel)
{
	parcel_free(parcel);
}

static unsigned worker_count(bool has_heavy_work)
{
	unsigned cpus = usable_cpus();

	return has_heavy_work ? MIN(MAX(cpus / CPUS_PER_WORKER, MIN(cpus, 2)), MAX_WORKERS) : 1;
}

static bool start_tracker(struct flow *flow, const struct target *target, struct reel_error *err)
{
	const struct record_options *options = flow->options;
	const struct plan *plan = flow->layout.plan;
	struct tracker *tracker = &flow->tracker;
	struct binary_watch *watch = &tracker->watch;

	flow->history = MAP_HISTORY_EMPTY;
	process_table_init(&tracker->table,
			   &(struct mapped_file_hooks){ .removed = unwatch_binary });
	/* An exited process pins its binaries' fds, and its pid may pass to a non-target process.
	 */
	tracker->table.reap_promptly = true;
	tracker->skips_strangers =
		plan->events.items[plan->sideband].is_cpu_wide && target->kind != TARGET_CPUS;
	watch->wants_build_ids = !options->sampling.no_build_ids;
	if (watch->wants_build_ids && !options->no_store &&
	    !(watch->store = store_start(&options->notices, err)))
		return false;
	tracker->jit.store = watch->store;
	if (!plan_unwinds_live(plan))
		return true;
	tracker->history = &flow->history;
	watch->binaries =
		binaries_new(&(struct binaries_options){ .notices = options->notices }, err);
	return watch->binaries;
}

static bool start_threads(struct flow *flow, const struct target *target, struct reel_error *err)
{
	const struct record_options *options = flow->options;
	uint64_t file_limit = sink_file_limit(flow->sink) ?: UINT64_MAX;
	/* Files are cut between blocks. */
	size_t block_size = MAX(MIN(file_limit / BLOCKS_PER_FILE, MAX_BLOCK), MIN_BLOCK);
	struct packer_options packing = {
		.layout = &flow->layout,
		.history = flow->tracker.history,
		.workers = worker_count(options->flow.level || flow->tracker.history),
		.level = flow->tracker.history ? 0 : options->flow.level,
		.notes_sleepers = options->sampling.off_cpu && rotation_is_on(&options->rotation),
	};
	struct pipeline_options stages = {
		.workers = packing.workers,
		.depth = packing.workers + WAITING_BLOCKS + options->flow.extra_blocks,
		.context = flow,
		.work = pack_parcel,
		.deliver = deliver_parcel,
		.release = release_parcel,
	};

	if (flow->tracker.history)
		flow->coalescer =
			(struct coalescer){ { .level = options->flow.level }, block_size / 2 };
	if (!(flow->packer = packer_new(&packing, err)) ||
	    !(flow->pipeline = pipeline_start(&stages, err)))
		return false;
	struct drain_options draining = {
		.rings = flow->rings,
		.target = target,
		.flow = &options->flow,
		.pipeline = flow->pipeline,
		.block_size = block_size,
	};
	return (flow->drain = drain_start(&draining, err));
}

bool flow_open(struct flow *flow, const struct record_options *options, const struct target *target,
	       struct ring_set *rings, const struct counters *counters, int wake_fd,
	       struct reel_error *err)
{
	*flow = (struct flow){ .options = options, .rings = rings, .counters = counters };
	if (plan_uses_ring(counters->plan, RING_AUX) &&
	    !(flow->layout.aux = flow->aux = aux_open(counters, options, err)))
		return false;
	return layout_make(&flow->layout, counters, err) &&
	       (flow->sink = sink_open(options, &flow->layout, wake_fd, err)) &&
	       start_tracker(flow, target, err) && start_threads(flow, target, err);
}

void flow_close(struct flow *flow)
{
	pipeline_free(flow->pipeline);
	drain_free(flow->drain);
	packer_free(flow->packer);
	coalescer_free(&flow->coalescer);
	sink_free(flow->sink);
	map_history_free(&flow->history);
	tracker_free(&flow->tracker);
	store_finish(flow->tracker.watch.store);
	binaries_free(flow->tracker.watch.binaries);
	layout_free(&flow->layout);
	aux_close(flow->aux);
}

bool flow_read_sideband(struct flow *flow, struct reel_error *err)
{
	return tracker_read(&flow->tracker, &flow->rings->of[RING_SIDEBAND], err);
}

static bool send_sideband(struct flow *flow, struct reel_error *err)
{
	if (!flow->tracker.ready.size)
		return true;
	struct parcel *parcel = NEW(struct parcel, err);

	if (!parcel)
		return false;
	parcel->sideband = flow->tracker.ready;
	flow->tracker.ready = (struct buffer){ 0 };
	return pipeline_submit(flow->pipeline, parcel, err);
}

static bool send_trace(void *context, struct buffer *trace, struct reel_error *err)
{
	struct parcel *parcel = NEW(struct parcel, err);

	if (!parcel)
		return false;
	parcel->packed = *trace;
	parcel->tally.aux_bytes = trace->size;
	*trace = (struct buffer){ 0 };
	return pipeline_submit(((struct flow *)context)->pipeline, parcel, err);
}

static bool drain_aux(struct flow *flow, struct reel_error *err)
{
	SCOPED_BUFFER records = { 0 };

	return !flow->aux ||
	       (aux_drain(flow->aux, &records, (struct trace_outlet){ send_trace, flow }, err) &&
		drain_put(flow->drain, &records, err));
}

static bool dump_backward_rings(struct flow *flow, struct reel_error *err)
{
	SCOPED_BUFFER records = { 0 };

	array_for (ring, &flow->rings->of[RING_BACKWARD]) {
		records.size = 0;
		ring_read_backward(ring, &records);
		if (!flow_read_sideband(flow, err) || !send_sideband(flow, err) ||
		    !drain_put(flow->drain, &records, err))
			return false;
	}
	return true;
}

/* A mark ends a round as well as a bare FINISHED_ROUND does, but a round can have only one. */
static void put_marker(struct flow *flow, struct buffer *marker, uint64_t clock_time)
{
	uint64_t newly_lost = flow->tracker.lost - flow->lost_sideband_marked;

	if (!newly_lost && !clock_time) {
		put_empty_record(marker, RECORD_FINISHED_ROUND);
		return;
	}
	size_t start = ext_record_begin(marker, newly_lost ? EXT_LOST_SIDEBAND : EXT_CLOCK, 1);

	put_u64(marker, newly_lost ?: clock_time);
	record_end(marker, start);
	flow->lost_sideband_marked += newly_lost;
}

static bool end_round(struct flow *flow, enum round_end end, uint64_t clock_time,
		      struct reel_error *err)
{
	SCOPED_BUFFER marker = { 0 };

	/* Overwrite rings give old samples late, so no round before them is truly finished. */
	if (end >= ROUND_ENDS_FILE || !flow->rings->of[RING_BACKWARD].count)
		put_marker(flow, &marker, clock_time);
	return drain_end_round(flow->drain, &marker,
			       (struct parcel){ .end = end, .clock_time = clock_time }, err);
}

/* Blocked time passes with no record to show for it, so then the rounds say what time it is. */
static uint64_t read_clock(const struct flow *flow)
{
	const struct sampling_options *sampling = &flow->options->sampling;

	return sampling->off_cpu && sampling->has_clock ? clock_ns(sampling->clock) : 0;
}

bool flow_pass(struct flow *flow, enum round_end end, struct reel_error *err)
{
	uint64_t clock_time = read_clock(flow);

	if (!drain_aux(flow, err))
		return false;
	/* Aiming first means that the sideband read next covers every sample of the pass. */
	uint64_t round_bytes = drain_aim(flow->drain);

	/* A file may end only where it has the switches that its trace needs: at a round's end. */
	if (flow->aux || drain_is_worth_a_round(flow->drain, round_bytes))
		end = MAX(end, ROUND_IS_FULL);
	if (!flow_read_sideband(flow, err))
		return false;
	if (end == ROUND_ENDS_FILE)
		jit_watch_flush(&flow->tracker.jit);
	/* Writing is also how we learn that a stream's reader has gone. */
	if (round_bytes || flow->aux || flow->tracker.ready.size || clock_time ||
	    end >= ROUND_ENDS_FILE || sink_is_stream(flow->sink))
		flow->rounds_owed = 2;
	if (!flow->rounds_owed)
		return true;
	flow->rounds_owed -= end != ROUND_GOES_ON;
	return send_sideband(flow, err) && drain_pass(flow->drain, end != ROUND_GOES_ON, err) &&
	       (end < ROUND_ENDS_FILE || dump_backward_rings(flow, err)) &&
	       (end == ROUND_GOES_ON || end_round(flow, end, clock_time, err));
}

static bool snapshot_aux(struct flow *flow, struct reel_error *err)
{
	return aux_snapshot(flow->aux, (struct trace_outlet){ send_trace, flow }, err);
}

bool flow_snapshot(struct flow *flow, struct reel_error *err)
{
	return snapshot_aux(flow, err) && flow_pass(flow, ROUND_IS_DUE, err);
}

bool flow_check(struct flow *flow, struct reel_error *err)
{
	struct archive *archive = sink_archive(flow->sink);

	return pipeline_check(flow->pipeline, err) && (!archive || archive_check(archive, err));
}

void flow_tidy(struct flow *flow)
{
	uint64_t settled = sink_progress(flow->sink).settled_time;

	/* It walks the whole table, so not too often. */
	if (settled - flow->forgotten_time < 2 * NS_PER_SECOND)
		return;
	flow->forgotten_time = settled;
	tracker_forget(&flow->tracker, settled);
}

/* The kernel writes LOST only when a later record fits, so the last loss is in its totals alone.
 * Leaves each listed event's total in `lost`, and clears *is_known if the kernel keeps none. */
static bool account_for_loss(struct flow *flow, uint64_t *lost, bool *is_known,
			     struct reel_error *err)
{
	const struct plan *plan = flow->layout.plan;
	uint64_t reported = sink_progress(flow->sink).tally.lost, total = 0, sideband = 0;
	struct sample_id sample_id = layout_sample_id(&flow->layout, 0);
	SCOPED_BUFFER record = { 0 };

	counters_read_lost(flow->counters, lost);
	for (size_t i = 0; i < plan->events.count; i++) {
		bool is_sideband = plan->events.items[i].ring == RING_SIDEBAND;

		*(is_sideband ? &sideband : &total) += lost[i];
		if (i >= plan->listed && !is_sideband)
			lost[0] += lost[i];
	}
	flow->tracker.lost = MAX(flow->tracker.lost, sideband);
	*is_known = total >= reported;
	if (total > reported)
		put_lost_record(&record, RECORD_LOST, total - reported, &sample_id);
	return drain_put(flow->drain, &record, err);
}

static bool write_the_rest(struct flow *flow, uint64_t *lost, bool *is_known,
			   struct reel_error *err)
{
	if ((flow->options->aux.snapshots_at_exit && !snapshot_aux(flow, err)) ||
	    !flow_pass(flow, ROUND_IS_LAST, err))
		return false;
	if (flow->aux)
		aux_tell_of_gaps(flow->aux);
	return pipeline_drain(flow->pipeline, err) && account_for_loss(flow, lost, is_known, err) &&
	       end_round(flow, ROUND_IS_LAST, 0, err) && pipeline_drain(flow->pipeline, err);
}

bool flow_finish(struct flow *flow, bool ok, struct reel_error *err)
{
	struct reel_error later;
	SCOPED_FREE uint64_t *lost =
		allocate(flow->layout.plan->events.count, sizeof *lost, ok ? err : &later);
	bool is_known = false;

	ok = ok && lost && write_the_rest(flow, lost, &is_known, err);
	pipeline_drain(flow->pipeline, &later);
	return sink_finish(flow->sink, is_known ? lost : NULL, ok ? err : &later) && ok;
}

void flow_totals(struct flow *flow, struct record_totals *totals)
{
	struct sink_progress progress = sink_progress(flow->sink);

	totals->samples = progress.tally.samples;
	totals->written_bytes = progress.bytes;
	totals->original_bytes = progress.tally.original_bytes;
	totals->compressed_bytes = flow->options->flow.level ? progress.tally.packed_bytes : 0;
	totals->lost = progress.tally.lost;
	totals->lost_sideband = flow->tracker.lost;
	totals->throttles = progress.tally.throttles;
	totals->truncated_stacks = progress.tally.truncated_stacks;
	totals->ring_bytes = flow->rings->sample_ring_size;
	totals->rings_were_full = flow->aux;
	array_for (ring, &flow->rings->of[RING_FORWARD])
		totals->rings_were_full |= ring->was_full;
}
