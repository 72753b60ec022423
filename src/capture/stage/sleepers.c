#include "capture/stage/sleepers.h"

#include "capture/records.h"
#include "format/sample.h"

struct kept_record {
	uint64_t time;
	size_t time_offset;
	struct buffer bytes;
};

struct sleeper {
	struct kept_record stack, last_switch;
};

static struct sleeper *sleeper_of(struct sleepers *sleepers, int32_t tid)
{
	union map_value *slot = map_insert(&sleepers->by_tid, (uint32_t)tid);

	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(struct sleeper));
	return slot ? slot->pointer : NULL;
}

static bool keep_if_newer(struct kept_record *kept, const struct record *record, size_t time_offset)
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

bool sleepers_note(struct sleepers *sleepers, const struct layout *layout, const uint8_t *records,
		   size_t size, struct reel_error *err)
{
	/* In a sample and in a trailer alike, the thread comes just before the time. */
	size_t time_from_end = sample_id_size(&layout->written[0].attr) - 8;

	records_for (record, records, layout->time_offset ? size : 0) {
		bool is_switch =
			record.type == RECORD_SWITCH || record.type == RECORD_SWITCH_CPU_WIDE;
		bool is_stack = record.type == RECORD_SAMPLE &&
				layout->plan->events.items[layout_event_of(layout, &record)->index]
					.is_off_cpu;

		if (!is_switch && !is_stack)
			continue;
		size_t time_offset = is_switch ? record.size - time_from_end : layout->time_offset;
		int32_t tid = load_u32(record.bytes + time_offset - sizeof tid, false);
		if (tid <= 0) /* idle, or past its exit */
			continue;
		struct sleeper *sleeper = sleeper_of(sleepers, tid);
		if (!sleeper || !keep_if_newer(is_switch ? &sleeper->last_switch : &sleeper->stack,
					       &record, time_offset))
			return fail_no_memory(err);
	}
	return true;
}

static void free_sleeper(struct sleeper *sleeper)
{
	if (!sleeper)
		return;
	buffer_free(&sleeper->stack.bytes);
	buffer_free(&sleeper->last_switch.bytes);
	free(sleeper);
}

void sleepers_forget(struct sleepers *sleepers, int32_t tid)
{
	free_sleeper(map_pointer(&sleepers->by_tid, (uint32_t)tid));
	map_remove(&sleepers->by_tid, (uint32_t)tid);
}

static void put_kept(struct buffer *out, const struct kept_record *kept, uint64_t earliest)
{
	put_bytes(out, kept->bytes.data, kept->bytes.size);
	if (kept->bytes.size && !out->failed)
		store_u64(out->data + out->size - kept->bytes.size + kept->time_offset,
			  MAX(kept->time, earliest), false);
}

static bool is_blocked(const struct sleeper *sleeper)
{
	return sleeper->last_switch.bytes.size &&
	       record_at(sleeper->last_switch.bytes.data).misc & PERF_RECORD_MISC_SWITCH_OUT;
}

static void put_sleepers(const struct sleepers *sleepers, bool only_blocked, uint64_t time,
			 struct buffer *out)
{
	map_for (entry, &sleepers->by_tid) {
		const struct sleeper *sleeper = entry->value.pointer;

		if (!sleeper || (only_blocked && !is_blocked(sleeper)))
			continue;
		put_kept(out, &sleeper->stack, time);
		put_kept(out, &sleeper->last_switch, time);
	}
}

void sleepers_put_all(const struct sleepers *sleepers, struct buffer *out)
{
	put_sleepers(sleepers, false, 0, out);
}

void sleepers_put_blocked(const struct sleepers *sleepers, uint64_t time, struct buffer *out)
{
	put_sleepers(sleepers, true, time, out);
}

void sleepers_free(struct sleepers *sleepers)
{
	map_for (entry, &sleepers->by_tid)
		free_sleeper(entry->value.pointer);
	map_free(&sleepers->by_tid);
}
