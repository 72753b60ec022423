#include "capture/stage/waits.h"

#include "capture/records.h"
#include "format/sample.h"

struct kept_record {
	uint64_t time;
	size_t time_offset;
	struct buffer bytes;
};

struct wait {
	struct kept_record stack, last_switch;
};

static struct wait *wait_of(struct waits *waits, int32_t tid)
{
	union map_value *slot = map_insert(&waits->by_tid, (uint32_t)tid);

	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(struct wait));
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

bool waits_note(struct waits *waits, const struct layout *layout, const uint8_t *records,
		size_t size, struct reel_error *err)
{
	/* In a sample and in a trailer alike, the thread comes just before the time. */
	size_t time_from_end = trailer_size(&layout->written[0].attr) - 8;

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
		struct wait *wait = wait_of(waits, tid);
		if (!wait || !keep_if_newer(is_switch ? &wait->last_switch : &wait->stack, &record,
					    time_offset))
			return fail_no_memory(err);
	}
	return true;
}

static void free_wait(struct wait *wait)
{
	if (!wait)
		return;
	buffer_free(&wait->stack.bytes);
	buffer_free(&wait->last_switch.bytes);
	free(wait);
}

void waits_forget(struct waits *waits, int32_t tid)
{
	free_wait(map_pointer(&waits->by_tid, (uint32_t)tid));
	map_remove(&waits->by_tid, (uint32_t)tid);
}

static void put_kept(struct buffer *out, const struct kept_record *kept, uint64_t earliest)
{
	put_bytes(out, kept->bytes.data, kept->bytes.size);
	if (kept->bytes.size && !out->failed)
		store_u64(out->data + out->size - kept->bytes.size + kept->time_offset,
			  MAX(kept->time, earliest), false);
}

static bool is_blocked(const struct wait *wait)
{
	return wait->last_switch.bytes.size &&
	       record_at(wait->last_switch.bytes.data).misc & PERF_RECORD_MISC_SWITCH_OUT;
}

static void put_waits(const struct waits *waits, bool only_blocked, uint64_t time,
		      struct buffer *out)
{
	map_for (entry, &waits->by_tid) {
		const struct wait *wait = entry->value.pointer;

		if (!wait || (only_blocked && !is_blocked(wait)))
			continue;
		put_kept(out, &wait->stack, time);
		put_kept(out, &wait->last_switch, time);
	}
}

void waits_put_all(const struct waits *waits, struct buffer *out)
{
	put_waits(waits, false, 0, out);
}

void waits_put_blocked(const struct waits *waits, uint64_t time, struct buffer *out)
{
	put_waits(waits, true, time, out);
}

void waits_free(struct waits *waits)
{
	map_for (entry, &waits->by_tid)
		free_wait(entry->value.pointer);
	map_free(&waits->by_tid);
}
