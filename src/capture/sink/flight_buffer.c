#include "capture/sink/flight_buffer.h"

#include "base/system.h"

static size_t allocation_size(const struct record_chunk *chunk)
{
	return sizeof(struct flight_chunk) + record_chunk_bytes(chunk).size + chunk->sideband.size +
	       chunk->offcpu_records.size;
}

static struct buffer copy_to(uint8_t **place, const uint8_t *bytes, size_t size)
{
	struct buffer copy = { .data = *place, .size = size };

	if (size)
		*place = mempcpy(*place, bytes, size);
	return copy;
}

bool flight_buffer_add(struct flight_buffer *flight_buffer, const struct record_chunk *chunk,
		       struct reel_error *err)
{
	struct flight_chunk *entry = malloc(allocation_size(chunk));
	struct cursor bytes = record_chunk_bytes(chunk);

	if (!entry)
		return fail_no_memory(err);
	uint8_t *place = (uint8_t *)(entry + 1);

	*entry = (struct flight_chunk){
		.refcount = 1,
		.arrival_ns = clock_ns(CLOCK_MONOTONIC),
		.chunk = { .end = chunk->end,
			   .clock_time = chunk->clock_time,
			   .stats = chunk->stats },
	};
	entry->chunk.sideband = copy_to(&place, chunk->sideband.data, chunk->sideband.size);
	entry->chunk.offcpu_records =
		copy_to(&place, chunk->offcpu_records.data, chunk->offcpu_records.size);
	entry->chunk.packed = copy_to(&place, bytes.data, bytes.size);
	*(flight_buffer->oldest ? &flight_buffer->newest->newer : &flight_buffer->oldest) = entry;
	flight_buffer->newest = entry;
	flight_buffer->bytes += allocation_size(chunk);
	return true;
}

static void flight_chunk_put(struct flight_chunk *entry)
{
	if (atomic_fetch_sub_explicit(&entry->refcount, 1, memory_order_acq_rel) == 1)
		free(entry);
}

void flight_buffer_drop_oldest(struct flight_buffer *flight_buffer)
{
	struct flight_chunk *oldest = flight_buffer->oldest;

	flight_buffer->oldest = oldest->newer;
	flight_buffer->bytes -= allocation_size(&oldest->chunk);
	flight_chunk_put(oldest);
}

static bool evict_oldest(struct flight_buffer *flight_buffer, struct reel_error *err)
{
	bool ok = rotation_state_update(flight_buffer->rotation_state,
					&flight_buffer->oldest->chunk, err);

	flight_buffer_drop_oldest(flight_buffer);
	return ok;
}

bool flight_buffer_trim(struct flight_buffer *flight_buffer, struct reel_error *err)
{
	while (flight_buffer->oldest != flight_buffer->newest && flight_buffer->oldest) {
		/* Every record in a chunk is older than the chunk's arrival time. */
		uint64_t age =
			flight_buffer->newest->arrival_ns - flight_buffer->oldest->arrival_ns;

		if (age < flight_buffer->max_ns) {
			if (flight_buffer->bytes <= flight_buffer->max_bytes)
				break;
			flight_buffer->capped_ns = MAX(age, 1);
		}
		if (!evict_oldest(flight_buffer, err))
			return false;
	}
	return true;
}

bool flight_buffer_clear(struct flight_buffer *flight_buffer, struct reel_error *err)
{
	while (flight_buffer->oldest)
		if (!evict_oldest(flight_buffer, err))
			return false;
	return true;
}

bool flight_buffer_get_chunks(const struct flight_buffer *flight_buffer, flight_chunk_list *list,
			      struct reel_error *err)
{
	for (struct flight_chunk *entry = flight_buffer->oldest; entry; entry = entry->newer) {
		if (!array_push(list, entry))
			return fail_no_memory(err);
		atomic_fetch_add_explicit(&entry->refcount, 1, memory_order_relaxed);
	}
	return true;
}

void flight_chunk_list_put(flight_chunk_list *list)
{
	array_for (entry, list)
		flight_chunk_put(*entry);
	array_free(list);
}

void flight_buffer_free(struct flight_buffer *flight_buffer)
{
	while (flight_buffer->oldest)
		flight_buffer_drop_oldest(flight_buffer);
}
