#include "capture/stage/offcpu_tracker.h"

#include "capture/records.h"
#include "capture/source/proc.h"
#include "format/sample.h"

/* The process table is two rounds behind the switches. */
enum { MAX_ROUNDS_UNKNOWN = 3 };

struct saved_record {
	uint64_t time;
	size_t time_offset;
	struct buffer bytes;
};

struct offcpu_thread {
	struct saved_record stack, last_switch;
	struct saved_record disk, switch_in; /* the first is of this wait if it is the later */
	int32_t pid;
	unsigned rounds_unknown;
};

static struct offcpu_thread *find_or_add_thread(struct offcpu_tracker *offcpu, int32_t tid)
{
	union map_value *slot = map_insert(&offcpu->by_tid, (uint32_t)tid);

	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(struct offcpu_thread));
	return slot ? slot->pointer : NULL;
}

static bool save_if_newer(struct saved_record *kept, const struct record *record,
			  size_t time_offset)
{
	uint64_t time = load_u64(record->bytes + time_offset, false);

	if (time < kept->time)
		return true;
	kept->time = time;
	kept->time_offset = time_offset;
	kept->bytes.size = 0;
	put_bytes(&kept->bytes, record->bytes, record->size);
	return !kept->bytes.failed;
}

bool offcpu_tracker_update(struct offcpu_tracker *offcpu, const struct record_layout *layout,
			   const uint8_t *records, size_t size, struct reel_error *err)
{
	/* In both a sample and a sample_id, the pid and the tid immediately precede the time. */
	size_t time_from_end = sample_id_size(&layout->written[0].attr) - 8;

	records_for (record, records, layout->time_offset ? size : 0) {
		bool is_switch =
			record.type == RECORD_SWITCH || record.type == RECORD_SWITCH_CPU_WIDE;
		enum offcpu_role role =
			record.type == RECORD_SAMPLE
				? layout->plan->events
					  .items[record_layout_event_of(layout, &record)->index]
					  .offcpu_role
				: OFFCPU_NONE;

		if (!is_switch && role != OFFCPU_STACK && role != OFFCPU_DISK)
			continue;
		size_t time_offset = is_switch ? record.size - time_from_end : layout->time_offset;
		int32_t tid = load_u32(record.bytes + time_offset - sizeof tid, false);
		if (tid <= 0) /* the idle task, or a thread that has exited */
			continue;
		struct offcpu_thread *thread = find_or_add_thread(offcpu, tid);
		bool is_in = is_switch && !(record.misc & PERF_RECORD_MISC_SWITCH_OUT);

		if (!thread ||
		    !save_if_newer(is_switch		 ? &thread->last_switch
				   : role == OFFCPU_DISK ? &thread->disk
							 : &thread->stack,
				   &record, time_offset) ||
		    (is_in && !save_if_newer(&thread->switch_in, &record, time_offset)))
			return fail_no_memory(err);
		thread->pid = load_u32(record.bytes + time_offset - 2 * sizeof tid, false);
	}
	return true;
}

static void free_thread(struct offcpu_thread *thread)
{
	if (!thread)
		return;
	buffer_free(&thread->stack.bytes);
	buffer_free(&thread->disk.bytes);
	buffer_free(&thread->switch_in.bytes);
	buffer_free(&thread->last_switch.bytes);
	free(thread);
}

void offcpu_tracker_remove(struct offcpu_tracker *offcpu, int32_t tid)
{
	free_thread(map_pointer(&offcpu->by_tid, (uint32_t)tid));
	map_remove(&offcpu->by_tid, (uint32_t)tid);
}

void offcpu_tracker_sweep(struct offcpu_tracker *offcpu, const struct process_table *table)
{
	int_list gone = { 0 };

	map_for (entry, &offcpu->by_tid) {
		struct offcpu_thread *thread = entry->value.pointer;
		struct task_id id = { .pid = thread ? thread->pid : 0, .tid = entry->key };

		/* If the push fails, the thread is only kept until the next call. */
		if (thread && !process_table_find(table, id.pid, id.tid) &&
		    ++thread->rounds_unknown > MAX_ROUNDS_UNKNOWN && !task_exists(id))
			(void)array_push(&gone, id.tid);
	}
	array_for (tid, &gone)
		offcpu_tracker_remove(offcpu, *tid);
	array_free(&gone);
	map_shrink(&offcpu->by_tid);
}

static void put_saved(struct buffer *out, const struct saved_record *kept, uint64_t earliest)
{
	put_bytes(out, kept->bytes.data, kept->bytes.size);
	if (kept->bytes.size && !out->failed)
		store_u64(out->data + out->size - kept->bytes.size + kept->time_offset,
			  MAX(kept->time, earliest), false);
}

static bool is_blocked(const struct offcpu_thread *thread)
{
	return thread->last_switch.bytes.size &&
	       record_at(thread->last_switch.bytes.data).misc & PERF_RECORD_MISC_SWITCH_OUT;
}

static void put_threads(const struct offcpu_tracker *offcpu, bool only_blocked, uint64_t time,
			struct buffer *out)
{
	map_for (entry, &offcpu->by_tid) {
		const struct offcpu_thread *thread = entry->value.pointer;

		if (!thread || (only_blocked && !is_blocked(thread)))
			continue;
		if (!only_blocked)
			put_saved(out, &thread->switch_in, time);
		if (thread->disk.time > thread->switch_in.time)
			put_saved(out, &thread->disk, time);
		put_saved(out, &thread->stack, time);
		put_saved(out, &thread->last_switch, time);
	}
}

void offcpu_tracker_put_all(const struct offcpu_tracker *offcpu, struct buffer *out)
{
	put_threads(offcpu, false, 0, out);
}

void offcpu_tracker_put_blocked(const struct offcpu_tracker *offcpu, uint64_t time,
				struct buffer *out)
{
	put_threads(offcpu, true, time, out);
}

void offcpu_tracker_free(struct offcpu_tracker *offcpu)
{
	map_for (entry, &offcpu->by_tid)
		free_thread(entry->value.pointer);
	map_free(&offcpu->by_tid);
}
