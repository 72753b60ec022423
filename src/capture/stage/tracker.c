#include "capture/stage/tracker.h"

#include <sys/mman.h>

#include "capture/records.h"
#include "capture/stage/record_layout.h"

enum { BURST_DIVISOR = 16, UNMAPPABLE_ADDRESS = 0xfff };

struct timed_record {
	uint64_t time;
	size_t offset;
};

typedef ARRAY(struct timed_record) timed_list;

static void store_build_id(const struct record *record, const struct build_id *id)
{
	uint8_t *identity = record_editable(record) + MMAP2_IDENTITY_OFFSET;

	store_u16(record_editable(record) + 4, record->misc | PERF_RECORD_MISC_MMAP_BUILD_ID,
		  false);
	store_u32(identity, 0, false);
	identity[0] = id->size;
	memcpy(identity + 4, id->bytes, sizeof id->bytes);
}

/* The kernel is not always asked for build-ids, and has none for a file outside the page cache. */
static bool fill_in_build_id(struct sideband_tracker *tracker, const struct record *record,
			     struct reel_error *err)
{
	struct mmap_record mmap;

	if (mmap_has_stale_build_id_flag(record))
		mmap_clear_stale_build_id_flag(record, record_editable(record));
	if (!mmap_decode(record, &mmap) || !(mmap.protection & PROT_EXEC))
		return true;
	const struct mapping *mapping =
		address_space_find(process_table_maps(&tracker->table, mmap.pid), mmap.start);
	if (!mapping)
		return true;
	if (!mapping->file->is_watched) {
		tracker->is_busy = true;
		if (!watch_binary(&tracker->watch, mapping->file, &mmap, err))
			return false;
	}
	if (tracker->watch.wants_build_ids && mapping->file->build_id.size)
		store_build_id(record, &mapping->file->build_id);
	return true;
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
	       !map_find(&tracker->table.processes,
			 (uint32_t)pid_in(record, record->type == RECORD_FORK));
}

static bool has_ended(const struct process *process)
{
	const struct task *task = process ? process->tasks : NULL;

	while (task && task->has_exited)
		task = task->next;
	return !task;
}

/* If a process's JIT files are copied to the store, synthesizes an MMAP2 of its perf map with their
 * id. Like any mapping, it is then replayed in each rotated file, and its build-id is listed. */
static void watch_jit(struct sideband_tracker *tracker, const struct record *record,
		      struct buffer *synthesized)
{
	struct mmap_record mmap;

	if (record->type == RECORD_EXIT &&
	    has_ended(map_pointer(&tracker->table.processes, (uint32_t)pid_in(record, 0))))
		jit_watch_exit(&tracker->jit, pid_in(record, 0));
	if (record->type != RECORD_MMAP2 || !mmap_decode(record, &mmap) ||
	    !(mmap.protection & PROT_EXEC) || mmap.build_id.size ||
	    !jit_watch_mapping(&tracker->jit, mmap.pid, mmap.path, &mmap.build_id))
		return;
	struct jit_map_path path = jit_map_path(mmap.pid);
	struct perf_event_attr attr = { .sample_id_all = true, .sample_type = SIDEBAND_FIELDS };

	mmap.path = path.text;
	mmap.start = UNMAPPABLE_ADDRESS;
	mmap.length = 1;
	put_mmap_record(
		synthesized, &mmap,
		&(struct sample_id){
			.attr = &attr, .pid = mmap.pid, .tid = mmap.tid, .time = record->time });
}

static bool apply_record(struct sideband_tracker *tracker, struct record record,
			 struct reel_error *err)
{
	put_bytes(&tracker->ready, record.bytes, record.size);
	if (!buffer_check(&tracker->ready, err))
		return false;
	record.bytes = tracker->ready.data + tracker->ready.size - record.size;
	record.time = sideband_time(&record);

	if (!process_table_apply(&tracker->table, &record, err) ||
	    (record.type == RECORD_MMAP2 && !fill_in_build_id(tracker, &record, err)))
		return false;
	if (!tracker->history || !is_task_record(&record))
		return true;
	int32_t pid = pid_in(&record, 0);
	return map_history_add(tracker->history, pid, record.time,
			       process_table_maps(&tracker->table, pid), err);
}

static bool accept_record(struct sideband_tracker *tracker, struct record record,
			  struct reel_error *err)
{
	SCOPED_BUFFER synthesized = { 0 };

	record.time = sideband_time(&record);
	if (!apply_record(tracker, record, err))
		return false;
	watch_jit(tracker, &record, &synthesized);
	return buffer_check(&synthesized, err) &&
	       (!synthesized.size || apply_record(tracker, record_at(synthesized.data), err));
}

bool tracker_add_synthesized(struct sideband_tracker *tracker, const struct buffer *records,
			     struct reel_error *err)
{
	if (!buffer_check(records, err))
		return false;
	records_for (record, records->data, records->size)
		if (!accept_record(tracker, record, err))
			return false;
	return true;
}

static bool handle(struct sideband_tracker *tracker, const struct record *record,
		   struct reel_error *err)
{
	uint64_t lost;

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

bool tracker_read(struct sideband_tracker *tracker, ring_list *rings, struct reel_error *err)
{
	SCOPED_BUFFER records = tracker->waiting;
	timed_list order = { 0 };

	tracker->waiting = (struct buffer){ 0 };
	array_for (ring, rings) {
		tracker->is_busy |= ring_head(ring) - ring->tail > ring->size / BURST_DIVISOR;
		ring_read_all(ring, &records);
	}
	size_t first_sweep_size = records.size;
	array_for (ring, rings)
		ring_read_all(ring, &records);

	bool ok = buffer_check(&records, err) &&
		  handle_in_order(tracker, &records, first_sweep_size, &order, err);
	array_free(&order);
	return ok;
}

void tracker_reap(struct sideband_tracker *tracker, uint64_t before)
{
	process_table_reap(&tracker->table, before);
	if (tracker->history)
		map_history_prune(tracker->history, before, &tracker->table);
}

void tracker_free(struct sideband_tracker *tracker)
{
	jit_watch_free(&tracker->jit);
	process_table_free(&tracker->table);
	buffer_free(&tracker->waiting);
	buffer_free(&tracker->ready);
}
