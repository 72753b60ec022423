#include "capture/sink/backlog.h"

#include "base/system.h"

static size_t footprint(const struct parcel *parcel)
{
	return sizeof(struct held_parcel) + parcel_bytes(parcel).size + parcel->sideband.size +
	       parcel->sleepers.size;
}

static struct buffer copy_to(uint8_t **place, const uint8_t *bytes, size_t size)
{
	struct buffer copy = { .data = *place, .size = size };

	if (size)
		*place = mempcpy(*place, bytes, size);
	return copy;
}

bool backlog_add(struct backlog *backlog, const struct parcel *parcel, struct reel_error *err)
{
	struct held_parcel *held = malloc(footprint(parcel));
	struct cursor bytes = parcel_bytes(parcel);

	if (!held)
		return fail_no_memory(err);
	uint8_t *place = (uint8_t *)(held + 1);

	*held = (struct held_parcel){
		.refcount = 1,
		.arrival_ns = clock_ns(CLOCK_MONOTONIC),
		.parcel = { .end = parcel->end,
			    .clock_time = parcel->clock_time,
			    .tally = parcel->tally },
	};
	held->parcel.sideband = copy_to(&place, parcel->sideband.data, parcel->sideband.size);
	held->parcel.sleepers = copy_to(&place, parcel->sleepers.data, parcel->sleepers.size);
	held->parcel.packed = copy_to(&place, bytes.data, bytes.size);
	*(backlog->oldest ? &backlog->newest->newer : &backlog->oldest) = held;
	backlog->newest = held;
	backlog->bytes += footprint(parcel);
	return true;
}

static void release(struct held_parcel *held)
{
	if (atomic_fetch_sub_explicit(&held->refcount, 1, memory_order_acq_rel) == 1)
		free(held);
}

static void drop_oldest(struct backlog *backlog)
{
	struct held_parcel *oldest = backlog->oldest;

	backlog->oldest = oldest->newer;
	backlog->bytes -= footprint(&oldest->parcel);
	release(oldest);
}

static bool retire_oldest(struct backlog *backlog, struct reel_error *err)
{
	bool ok = heritage_absorb(backlog->heritage, &backlog->oldest->parcel, err);

	drop_oldest(backlog);
	return ok;
}

bool backlog_trim(struct backlog *backlog, struct reel_error *err)
{
	while (backlog->oldest != backlog->newest && backlog->oldest) {
		/* All that a parcel holds is older than its arrival. */
		uint64_t age = backlog->newest->arrival_ns - backlog->oldest->arrival_ns;

		if (age < backlog->max_ns) {
			if (backlog->bytes <= backlog->max_bytes)
				break;
			backlog->capped_ns = MAX(age, 1);
		}
		if (!retire_oldest(backlog, err))
			return false;
	}
	return true;
}

bool backlog_clear(struct backlog *backlog, struct reel_error *err)
{
	while (backlog->oldest)
		if (!retire_oldest(backlog, err))
			return false;
	return true;
}

bool backlog_share(const struct backlog *backlog, held_list *list, struct reel_error *err)
{
	for (struct held_parcel *held = backlog->oldest; held; held = held->newer) {
		if (!array_push(list, held))
			return fail_no_memory(err);
		atomic_fetch_add_explicit(&held->refcount, 1, memory_order_relaxed);
	}
	return true;
}

void held_list_release(held_list *list)
{
	array_for (held, list)
		release(*held);
	array_free(list);
}

void backlog_free(struct backlog *backlog)
{
	while (backlog->oldest)
		drop_oldest(backlog);
}
