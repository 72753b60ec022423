#include "capture/stage/tracker.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/kernel_names.h"
#include "capture/source/proc.h"
#include "capture/stage/corrections.h"
#include "capture/stage/moved_text.h"
#include "capture/stage/record_layout.h"
#include "symbol/jit/jit.h"

enum { BURST_DIVISOR = 16, TYPICAL_RECORD_SIZE = 64 };

struct timed_record {
	uint64_t time;
	size_t offset;
};

typedef ARRAY(struct timed_record) timed_list;

static void store_build_id(const struct record *record, const struct build_id *id)
{
	uint16_t flags = mmap_encode_id(id, record_editable(record) + MMAP2_IDENTITY_OFFSET);

	store_u16(record_editable(record) + 4,
		  (record->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID) | flags, false);
}

static struct mapped_file *file_of(const struct sideband_tracker *tracker,
				   const struct mmap_record *mmap)
{
	const struct mapping *mapping =
		address_space_find(process_table_maps(&tracker->table, mmap->pid), mmap->start);

	return mapping ? mapping->file : NULL;
}

/* Watches the file of an MMAP2 that has just been applied, and stores its build-id in the record.
 * The kernel is not always asked for build-ids, and has none for a file outside the page cache. */
static bool watch_mmap(struct sideband_tracker *tracker, const struct record *record,
		       struct reel_error *err)
{
	struct mmap_record mmap;
	struct mapped_file *file;

	if (!mmap_decode(record, &mmap) || !(file = file_of(tracker, &mmap)))
		return true;
	proc_audit_count(process_table_process(&tracker->table, mmap.pid), file);
	if (!(mmap.protection & PROT_EXEC))
		return true;
	if (tracker->jitdumps && path_is_jitdump(mmap.path) &&
	    !live_jitdumps_announce(tracker->jitdumps, mmap.pid, mmap.path, record->time, err))
		return false;
	tracker->is_busy |= !file->watched;
	if (!watch_mapping(&tracker->watch, file, &mmap, err))
		return false;
	if (file->is_replaced &&
	    !(process_table_apply(&tracker->table, record, err) &&
	      watch_mapping(&tracker->watch, file = file_of(tracker, &mmap), &mmap, err)))
		return false;
	if (tracker->watch.wants_build_ids && file->build_id.size)
		store_build_id(record, &file->build_id);
	return python_tracker_add_mapping(tracker->python, file, &mmap, err);
}

/* Every task record starts with its pid (field 0). In a FORK, the parent's pid (field 1)
 * follows. */
static int32_t pid_in(const struct record *record, size_t field)
{
	return load_u32(record->bytes + RECORD_HEADER_SIZE + field * sizeof(int32_t), false);
}

static bool is_task_record(const struct record *record)
{
	return record->type == RECORD_MMAP2 || record->type == RECORD_COMM ||
	       record->type == RECORD_FORK || record->type == RECORD_EXIT ||
	       record->type == RECORD_NAMESPACES;
}

static bool is_untracked(const struct sideband_tracker *tracker, const struct record *record)
{
	return is_task_record(record) &&
	       !process_table_process(&tracker->table, pid_in(record, record->type == RECORD_FORK));
}

static bool is_binary(const struct record *mmap)
{
	return mmap->misc & PERF_RECORD_MISC_MMAP_BUILD_ID && !mmap_has_stale_build_id_flag(mmap);
}

static void end_jit_watch_if_dead(struct sideband_tracker *tracker, int32_t pid)
{
	const struct process *process = process_table_process(&tracker->table, pid);

	if (!process || !process->living)
		jit_watch_exit(&tracker->jit, pid);
}

/* If a process's JIT files are copied to the store, synthesizes an MMAP2 of its perf map with their
 * id. Like any mapping, it is then replayed in each rotated file, and its build-id is listed. */
static void watch_jit(struct sideband_tracker *tracker, const struct record *record,
		      struct buffer *synthesized)
{
	struct mmap_record mmap;

	if (record->type == RECORD_EXIT)
		end_jit_watch_if_dead(tracker, pid_in(record, 0));
	if (record->type != RECORD_MMAP2 || is_binary(record) || !mmap_decode(record, &mmap) ||
	    !(mmap.protection & PROT_EXEC) ||
	    !jit_watch_mapping(&tracker->jit, mmap.pid, mmap.path, &mmap.build_id))
		return;
	struct jit_map_path path = jit_map_path(mmap.pid);
	struct perf_event_attr attr = { .sample_id_all = true, .sample_type = SIDEBAND_FIELDS };

	if (cgroup_filter_admits(&tracker->cgroups, mmap.pid))
		jit_watch_keep(&tracker->jit, mmap.pid);
	mmap.path = path.text;
	mmap.start = JIT_MARKER_ADDRESS;
	mmap.length = 1;
	put_mmap_record(
		synthesized, &mmap,
		&(struct sample_id){
			.attr = &attr, .pid = mmap.pid, .tid = mmap.tid, .time = record->time });
}

static bool publish_maps(struct sideband_tracker *tracker, int32_t pid, uint64_t since,
			 struct reel_error *err)
{
	return !tracker->history || map_history_add(tracker->history, pid, since,
						    process_table_maps(&tracker->table, pid), err);
}

/* Returns whether the record is a mapping that leaves the stacks of earlier samples as they are.
 * Most are: they fill a gap, or are JIT code that replaces JIT code. */
static bool spares_earlier_samples(const struct sideband_tracker *tracker,
				   const struct record *record)
{
	struct mmap_record mmap;

	if (record->type != RECORD_MMAP2 || !mmap_decode(record, &mmap))
		return false;
	const struct address_space *maps = process_table_maps(&tracker->table, mmap.pid);
	const struct mapping *old = address_space_find(maps, mmap.start);
	uint64_t end = mmap.start + mmap.length, gap_start = 0, gap_end = end;

	if (old)
		return end <= old->end && mmap.protection & PROT_EXEC &&
		       strcmp(mmap.path, "//anon") == 0 && strcmp(old->file->path, "//anon") == 0;
	if (maps)
		address_space_gap(maps, mmap.start, &gap_start, &gap_end);
	return maps && gap_end == end;
}

static bool apply_record(struct sideband_tracker *tracker, struct record record,
			 struct reel_error *err)
{
	put_bytes(&tracker->ready, record.bytes, record.size);
	if (!buffer_check(&tracker->ready, err))
		return false;
	record.bytes = tracker->ready.data + tracker->ready.size - record.size;
	record.time = sideband_time(&record);
	tracker->newest_time = MAX(tracker->newest_time, record.time);

	if (record.type == RECORD_MMAP2 && mmap_has_stale_build_id_flag(&record)) {
		mmap_clear_stale_build_id_flag(&record, record_editable(&record));
		record.misc = record_at(record.bytes).misc;
	}
	/* A version for each mapping of a busy JIT would take far more memory than its maps. */
	uint64_t since =
		tracker->history && spares_earlier_samples(tracker, &record) ? 0 : record.time;

	if (!process_table_apply(&tracker->table, &record, err) ||
	    (record.type == RECORD_MMAP2 && !watch_mmap(tracker, &record, err)))
		return false;
	if (record.type == RECORD_CGROUP && !cgroup_audit_add(&tracker->cgroup_audit, &record))
		return fail_no_memory(err);
	if (record.type == RECORD_FORK)
		proc_audit_count(process_table_process(&tracker->table, pid_in(&record, 0)), NULL);
	return !is_task_record(&record) || publish_maps(tracker, pid_in(&record, 0), since, err);
}

static void find_moved_text(struct sideband_tracker *tracker, const struct mmap_record *range,
			    uint64_t time, struct buffer *mappings)
{
	struct perf_event_attr attr = { .sample_id_all = true, .sample_type = SIDEBAND_FIELDS };
	struct sample_id id = { .attr = &attr, .pid = range->pid, .tid = range->tid, .time = time };

	put_moved_text(mappings, tracker->watch.pool, &id, range->start,
		       range->start + range->length);
}

/* Whether the record only gives a binary's text other pages. It is then left out, so that every
 * reader goes on using the binary. `instead` may get mappings that restore that. */
static bool moves_text(struct sideband_tracker *tracker, const struct record *record,
		       struct buffer *instead)
{
	const struct process *process;
	struct mmap_record mmap;

	if (record->type != RECORD_MMAP2 || !mmap_decode(record, &mmap) ||
	    !(process = process_table_process(&tracker->table, mmap.pid)))
		return false;
	if (program_text_is_moved_by(&process->text, &mmap))
		return true;
	if (may_be_moved_text(process->maps, &mmap))
		find_moved_text(tracker, &mmap, record->time, instead);
	return instead->size;
}

static bool apply_records(struct sideband_tracker *tracker, const struct buffer *records,
			  struct reel_error *err)
{
	if (!buffer_check(records, err))
		return false;
	records_for (record, records->data, records->size)
		if (!apply_record(tracker, record, err))
			return false;
	return true;
}

static bool accept_record(struct sideband_tracker *tracker, struct record record,
			  struct reel_error *err)
{
	SCOPED_BUFFER synthesized = { 0 };

	record.time = sideband_time(&record);
	wakeup_filter_note(tracker->wakeups, &record);
	if (moves_text(tracker, &record, &synthesized))
		return apply_records(tracker, &synthesized, err);
	if (!apply_record(tracker, record, err))
		return false;
	watch_jit(tracker, &record, &synthesized);
	if (is_task_record(&record))
		cmdline_watch_record(&tracker->cmdlines,
				     process_table_process(&tracker->table, pid_in(&record, 0)),
				     &record, &synthesized);
	return apply_records(tracker, &synthesized, err);
}

static bool accept_records(struct sideband_tracker *tracker, const struct buffer *records,
			   struct reel_error *err)
{
	if (!buffer_check(records, err))
		return false;
	records_for (record, records->data, records->size)
		if (!accept_record(tracker, record, err))
			return false;
	return true;
}

/* A process that was already running may have moved its text long ago. */
static bool restore_moved_text(struct sideband_tracker *tracker, const struct buffer *records,
			       struct reel_error *err)
{
	SCOPED_BUFFER mappings = { 0 };
	struct mmap_record mmap, everything = { .length = UINT64_MAX };

	records_for (record, records->data, records->size) {
		if (record.type != RECORD_MMAP2 || !mmap_decode(&record, &mmap) ||
		    mmap.pid == everything.pid || !(mmap.protection & PROT_EXEC) ||
		    !mmap_is_anonymous(&mmap))
			continue;
		everything.pid = everything.tid = mmap.pid;
		find_moved_text(tracker, &everything, sideband_time(&record), &mappings);
	}
	return apply_records(tracker, &mappings, err);
}

bool tracker_add_synthesized(struct sideband_tracker *tracker, const struct buffer *records,
			     struct reel_error *err)
{
	if (!accept_records(tracker, records, err) || !restore_moved_text(tracker, records, err))
		return false;
	proc_audit_reset(&tracker->audit);
	tracker->cgroup_audit.additions = 0;
	return true;
}

static bool handle(struct sideband_tracker *tracker, const struct record *record,
		   struct reel_error *err)
{
	uint64_t lost;

	tracker->may_have_lost |= record->type == RECORD_LOST;
	if (record->type == RECORD_SAMPLE)
		tracker->saw_switch_event = true;
	else if (record->type == RECORD_LOST && lost_decode(record, &lost))
		tracker->lost += lost;
	else if (record->type != RECORD_THROTTLE && record->type != RECORD_UNTHROTTLE &&
		 !(tracker->skips_untracked && is_untracked(tracker, record)))
		return accept_record(tracker, *record, err);
	return true;
}

static int compare_timed(const void *left, const void *right)
{
	const struct timed_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

/* The first `first_sweep_size` bytes were read in an earlier sweep of the rings than the rest, so
 * every record that they depend on has been read too. Records newer than all of them must wait. */
static bool handle_in_order(struct sideband_tracker *tracker, const struct buffer *records,
			    size_t first_sweep_size, timed_list *order, struct reel_error *err)
{
	uint64_t safe_time = 0;

	if (!array_reserve(order, records->size / TYPICAL_RECORD_SIZE))
		return fail_no_memory(err);
	records_for (record, records->data, records->size) {
		struct timed_record entry = { .time = sideband_time(&record),
					      .offset = record.offset };

		if (entry.offset < first_sweep_size)
			safe_time = MAX(safe_time, entry.time);
		if (!array_push(order, entry))
			return fail_no_memory(err);
	}
	array_sort(order, compare_timed);
	array_for (entry, order) {
		struct record record = record_at(records->data + entry->offset);

		if (entry->time > safe_time)
			put_bytes(&tracker->waiting, record.bytes, record.size);
		else if (!handle(tracker, &record, err))
			return false;
	}
	return buffer_check(&tracker->waiting, err);
}

/* A child whose exec and EXIT were lost still has all of its parent's maps, so a file that began
 * before the next audit could open with very many copies of them. Like a real EXIT, this leaves the
 * task's maps until its samples have been written. */
static bool end_vanished_tasks(struct sideband_tracker *tracker, struct reel_error *err)
{
	map_for (entry, &tracker->table.tasks) {
		const struct task *task = entry->value.pointer;
		struct task_id id = { .pid = task->thread->pid, .tid = task->thread->tid };

		if (task->has_exited || id.tid <= 0 || id.pid <= 0 || task_exists(id))
			continue;
		process_table_exit(&tracker->table, id.pid, id.tid, tracker->newest_time);
		put_exit_correction(&tracker->ready, id.pid, id.tid);
		end_jit_watch_if_dead(tracker, id.pid);
	}
	return buffer_check(&tracker->ready, err);
}

static void sweep_rings(struct sideband_tracker *tracker, ring_list *rings)
{
	array_for (ring, rings) {
		uint64_t held = ring_read_all(ring, &tracker->batch);

		tracker->is_busy |= held > ring->size / BURST_DIVISOR;
		/* The LOST record comes only with the ring's next record, which may be never. */
		tracker->may_have_lost |= held > ring->size - ring->size / BURST_DIVISOR;
	}
}

bool tracker_read(struct sideband_tracker *tracker, ring_list *rings, struct reel_error *err)
{
	struct buffer *records = &tracker->batch;
	timed_list order = { 0 };

	put_bytes(records, tracker->waiting.data, tracker->waiting.size);
	buffer_reuse(&tracker->waiting);
	sweep_rings(tracker, rings);
	size_t first_sweep_size = records->size;

	sweep_rings(tracker, rings);

	bool ok = buffer_check(records, err) &&
		  handle_in_order(tracker, records, first_sweep_size, &order, err);
	array_free(&order);
	buffer_reuse(records);
	if (!ok || !tracker->may_have_lost)
		return ok;
	tracker->may_have_lost = false;
	tracker->audit.wants_all = tracker->cgroup_audit.has_missed = true;
	return end_vanished_tasks(tracker, err);
}

static bool take_python_mapping(void *tracker, struct record record, struct reel_error *err)
{
	return apply_record(tracker, record, err);
}

bool tracker_resolve_python(struct sideband_tracker *tracker, uint64_t round,
			    struct reel_error *err)
{
	return python_tracker_resolve(tracker->python, round,
				      (struct python_mapping_sink){ take_python_mapping, tracker },
				      err);
}

static bool keep_files_of_sampled(struct sideband_tracker *tracker, struct reel_error *err)
{
	SCOPED(map_free) struct map sampled = cgroup_filter_take_sampled(&tracker->cgroups);

	map_for (entry, &sampled) {
		jit_watch_keep(&tracker->jit, entry->key);
		if (!watch_store_process(&tracker->watch, entry->key, err))
			return false;
	}
	return true;
}

bool tracker_collect(struct sideband_tracker *tracker, uint64_t deadline, struct reel_error *err)
{
	SCOPED_BUFFER restored = { 0 };

	if (!keep_files_of_sampled(tracker, err) ||
	    !cgroup_audit_advance(&tracker->cgroup_audit, &tracker->ready, &restored, err) ||
	    !accept_records(tracker, &restored, err))
		return false;
	watch_collect(&tracker->watch, deadline, &tracker->ready);
	return buffer_check(&tracker->ready, err);
}

bool tracker_apply_audit(struct sideband_tracker *tracker, struct reel_error *err)
{
	SCOPED_BUFFER corrections = { 0 };
	SCOPED_BUFFER restored = { 0 };
	struct correction correction;

	proc_audit_put_corrections(&tracker->audit, &corrections);
	if (!buffer_check(&corrections, err))
		return false;
	records_for (record, corrections.data, corrections.size) {
		correction_decode(&record, &correction);
		/* No sample still needs what goes, so the newest maps are replaced in place. */
		if (!correction_apply(&tracker->table, &correction, err) ||
		    !publish_maps(tracker, correction.mmap.pid, 0, err))
			return false;
		end_jit_watch_if_dead(tracker, correction.mmap.pid);
	}
	put_bytes(&tracker->ready, corrections.data, corrections.size);
	proc_audit_finish(&tracker->audit, &restored);
	return buffer_check(&tracker->ready, err) && accept_records(tracker, &restored, err);
}

void tracker_reap(struct sideband_tracker *tracker, uint64_t before)
{
	wakeup_filter_reap(tracker->wakeups, &tracker->table, before);
	process_table_reap_now(&tracker->table, before);
	if (!tracker->history)
		return;
	map_history_prune(tracker->history, before, &tracker->table);
	live_jitdumps_prune(tracker->jitdumps, &tracker->table);
	mapped_files_sweep(&tracker->table.files);
	live_binaries_collect(tracker->watch.live);
}

bool tracker_start(struct sideband_tracker *tracker, const struct tracker_options *options,
		   struct reel_error *err)
{
	const struct record_options *record = options->record;
	const struct event_plan *plan = options->plan;
	struct binary_watch *watch = &tracker->watch;

	process_table_init(&tracker->table, &(struct mapped_file_hooks){ .removed = unwatch_file });
	cgroup_filter_init(&tracker->cgroups, options->target, plan->listed);
	tracker->history = options->history;
	tracker->skips_untracked = plan->events.items[plan->sideband].is_cpu_wide &&
				   options->target->kind != TARGET_CPUS;
	*watch = (struct binary_watch){ .table = &tracker->table,
					.cgroups = &tracker->cgroups,
					.wants_build_ids = !record->sampling.no_build_ids,
					.finds_interpreters = options->python,
					.notices = record->notices };
	if (!wakeup_filter_open(&tracker->wakeups, plan, options->target, &record->sources, err) ||
	    !(watch->pool = io_pool_new(options->max_stall_ns, err)) ||
	    (watch->wants_build_ids && !record->no_store &&
	     !(watch->store = store_start(&record->notices, err))) ||
	    (tracker->history &&
	     !(watch->live = live_binaries_new(watch->pool, &record->notices, err))))
		return false;
	bool is_monotonic = record->sampling.has_clock && record->sampling.clock == CLOCK_MONOTONIC;

	if (tracker->history &&
	    !(tracker->jitdumps = live_jitdumps_new(watch->pool, is_monotonic, err)))
		return false;
	if (record->sampling.cmdlines && !proc_shows_our_pids()) {
		fail(err, REEL_UNSUPPORTED,
		     "--cmdlines needs /proc, of the recorder's pid namespace");
		return advise(err, "mount it, or leave out --cmdlines");
	}
	if (record->sampling.cmdlines)
		tracker->cmdlines = (struct cmdline_watch){ watch->pool, &tracker->cgroups };
	tracker->jit = (struct jit_watch){ .store = watch->store, .pool = watch->pool };
	tracker->cgroup_audit = (struct cgroup_audit){ .pool = watch->pool, .plan = plan };
	tracker->audit = (struct proc_audit){ .pool = watch->pool,
					      .table = &tracker->table,
					      .sideband = &plan->events.items[plan->sideband].attr,
					      .sampling = &record->sampling,
					      .target_kind = options->target->kind };
	struct python_tracker_options python = { .record = record,
						 .program = options->python,
						 .table = &tracker->table,
						 .pool = watch->pool,
						 .ring_bytes = options->ring_bytes,
						 .wake_fd = options->wake_fd };

	return !options->python || (tracker->python = python_tracker_new(&python, err));
}

void tracker_free(struct sideband_tracker *tracker)
{
	if (tracker->cmdlines.missed)
		notify(&tracker->watch.notices, NOTICE_WARNING,
		       "%" PRIu64 " processes exited before their arguments could be read",
		       tracker->cmdlines.missed);
	wakeup_filter_free(tracker->wakeups);
	proc_audit_free(&tracker->audit);
	cgroup_audit_free(&tracker->cgroup_audit);
	jit_watch_free(&tracker->jit);
	live_jitdumps_free(tracker->jitdumps);
	watch_free(&tracker->watch);
	process_table_free(&tracker->table);
	/* Jobs of the pool feed the store, and both hold references to live binaries. */
	io_pool_free(tracker->watch.pool);
	python_tracker_free(tracker->python);
	store_finish(tracker->watch.store);
	live_binaries_free(tracker->watch.live);
	cgroup_filter_free(&tracker->cgroups);
	buffer_free(&tracker->batch);
	buffer_free(&tracker->waiting);
	buffer_free(&tracker->ready);
}
