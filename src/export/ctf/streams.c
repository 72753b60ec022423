#include "export/ctf/streams.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/buffer.h"

/* Offsets in the packet header and context, as the trace's metadata declares them. */
enum {
	PACKET_MAGIC = 0,
	PACKET_UUID = 4,
	PACKET_STREAM_CLASS = 20,
	PACKET_BEGIN = 24,
	PACKET_END = 32,
	PACKET_CONTENT_BITS = 40,
	PACKET_BITS = 48,
	PACKET_DISCARDED = 56,
	PACKET_CPU = 64,
	PACKET_HEADER_SIZE = 68,
};

/* Larger writes are no faster. */
#define DEFAULT_SLOT_SIZE MIB

struct ctf_stream {
	uint32_t cpu;
	uint32_t file; /* the file's number plus 1; 0 until it has a packet */
	uint64_t last_time, discarded;
	/* The slot holds the complete packets that are not yet written, then any open packet. */
	uint8_t *slot, *packet;
	size_t used;
};

_Static_assert(CTF_MAX_CPUS < UINT16_MAX, "index_by_cpu holds an index plus 1");

struct cpu_streams {
	struct ctf_stream main;
	struct ctf_stream late; /* the newest stream of late events; it borrows main's slot */
};

struct ctf_late_event {
	uint64_t time;
	uint32_t cpu, size;
	size_t offset;
};

struct ctf_streams {
	const struct output_dir *directory;
	uint8_t uuid[CTF_UUID_SIZE];
	uint64_t packet_size;
	size_t largest_event;
	uint32_t file_count;

	/* One buffer is split into equal slots, one per CPU, which shrink as CPUs are added. */
	uint8_t *slots;
	size_t slots_size, slot_size;
	ARRAY(struct cpu_streams) cpus;
	uint16_t index_by_cpu[CTF_MAX_CPUS]; /* the index in `cpus`, plus 1 */

	ARRAY(struct ctf_late_event) late;
	struct buffer late_bytes;
	size_t late_limit;
};

struct ctf_streams *ctf_streams_new(const struct output_dir *directory, const uint8_t *uuid,
				    uint64_t packet_size, uint64_t memory, struct reel_error *err)
{
	struct ctf_streams *s = NEW(struct ctf_streams, err);

	if (!s)
		return NULL;
	/* Allocate everything up front, so that nothing is ever reallocated. Untouched pages use no
	 * memory. */
	memory -= sizeof *s + CTF_MAX_CPUS * sizeof *s->cpus.items;
	s->directory = directory;
	s->packet_size = packet_size;
	s->slots_size = memory / 2;
	s->slot_size = MIN(MAX(packet_size, DEFAULT_SLOT_SIZE), s->slots_size);
	s->slots = malloc(s->slots_size);
	s->late_limit = memory - s->slots_size;
	memcpy(s->uuid, uuid, sizeof s->uuid);
	if (s->slots && array_reserve(&s->cpus, CTF_MAX_CPUS))
		return s;
	fail_no_memory(err);
	ctf_streams_free(s);
	return NULL;
}

void ctf_streams_free(struct ctf_streams *streams)
{
	if (!streams)
		return;
	free(streams->slots);
	array_free(&streams->cpus);
	array_free(&streams->late);
	buffer_free(&streams->late_bytes);
	free(streams);
}

static bool write_to(const struct ctf_streams *s, const struct ctf_stream *stream,
		     const void *bytes, size_t size, struct reel_error *err)
{
	char name[32];

	snprintf(name, sizeof name, CTF_STREAM_PREFIX "%" PRIu32, stream->file - 1);
	return output_dir_append(s->directory, name, bytes, size, err);
}

static void set_packet_end(uint8_t *packet, size_t size, uint64_t time)
{
	store_u64(packet + PACKET_END, time, false);
	store_u64(packet + PACKET_CONTENT_BITS, 8 * size, false);
	store_u64(packet + PACKET_BITS, 8 * size, false);
}

static size_t open_packet_size(const struct ctf_stream *stream)
{
	return stream->slot + stream->used - stream->packet;
}

static void close_packet(struct ctf_stream *stream)
{
	if (stream->packet)
		set_packet_end(stream->packet, open_packet_size(stream), stream->last_time);
	stream->packet = NULL;
}

static bool flush(const struct ctf_streams *s, struct ctf_stream *stream, struct reel_error *err)
{
	size_t size = stream->used;

	close_packet(stream);
	stream->used = 0;
	return !size || write_to(s, stream, stream->slot, size, err);
}

/* Starts a packet, with room for an event of this size if it fits in a slot at all. */
static bool open_packet(struct ctf_streams *s, struct ctf_stream *stream, uint64_t time,
			size_t event_size, struct reel_error *err)
{
	close_packet(stream);
	if (stream->used + PACKET_HEADER_SIZE + event_size > s->slot_size && !flush(s, stream, err))
		return false;
	uint8_t *packet = stream->packet = stream->slot + stream->used;
	stream->used += PACKET_HEADER_SIZE;
	stream->file = stream->file ?: ++s->file_count;
	stream->last_time = time;
	store_u32(packet + PACKET_MAGIC, 0xc1fc1fc1, false);
	memcpy(packet + PACKET_UUID, s->uuid, sizeof s->uuid);
	store_u32(packet + PACKET_STREAM_CLASS, 0, false);
	store_u64(packet + PACKET_BEGIN, time, false);
	store_u64(packet + PACKET_DISCARDED, stream->discarded, false);
	store_u32(packet + PACKET_CPU, stream->cpu, false);
	return true;
}

/* Writes an event too large for the slot, which holds only its packet's header. */
static bool write_oversized_event(const struct ctf_streams *s, struct ctf_stream *stream,
				  const uint8_t *event, size_t size, struct reel_error *err)
{
	set_packet_end(MOVE(stream->packet), PACKET_HEADER_SIZE + size, stream->last_time);
	return flush(s, stream, err) && write_to(s, stream, event, size, err);
}

static inline bool append(struct ctf_streams *s, struct ctf_stream *stream, const uint8_t *event,
			  size_t size, struct reel_error *err)
{
	if (unlikely(!stream->packet || stream->used + size > s->slot_size ||
		     open_packet_size(stream) + size > s->packet_size)) {
		if (!open_packet(s, stream, ctf_event_time(event), size, err))
			return false;
		if (stream->used + size > s->slot_size)
			return write_oversized_event(s, stream, event, size, err);
	}
	memcpy(stream->slot + stream->used, event, size);
	stream->used += size;
	stream->last_time = ctf_event_time(event);
	return true;
}

static bool flush_all(struct ctf_streams *s, struct reel_error *err)
{
	array_for (cpu, &s->cpus)
		if (!flush(s, &cpu->main, err))
			return false;
	return true;
}

static bool add_cpu(struct ctf_streams *s, uint32_t cpu, struct reel_error *err)
{
	size_t index = s->cpus.count;

	if ((index + 1) * s->slot_size > s->slots_size) {
		if (!flush_all(s, err))
			return false;
		s->slot_size /= 2;
		for (size_t i = 0; i < index; i++)
			s->cpus.items[i].main.slot = s->slots + i * s->slot_size;
	}
	s->cpus.items[index] =
		(struct cpu_streams){ .main = { .cpu = cpu,
						.slot = s->slots + index * s->slot_size } };
	s->index_by_cpu[cpu] = ++s->cpus.count;
	return true;
}

static struct cpu_streams *streams_of(struct ctf_streams *s, uint32_t cpu, struct reel_error *err)
{
	if (unlikely(!s->index_by_cpu[cpu]) && !add_cpu(s, cpu, err))
		return NULL;
	return &s->cpus.items[s->index_by_cpu[cpu] - 1];
}

static int compare_late(const void *left, const void *right)
{
	const struct ctf_late_event *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

/* The events must be from one CPU, and sorted by time. */
static bool write_late_run(struct ctf_streams *s, const struct ctf_late_event *first,
			   const struct ctf_late_event *end, struct reel_error *err)
{
	struct cpu_streams *cpu = streams_of(s, first->cpu, err);

	if (!cpu || !flush(s, &cpu->main, err))
		return false;
	if (!cpu->late.file || first->time < cpu->late.last_time)
		cpu->late = (struct ctf_stream){ .cpu = first->cpu };
	cpu->late.slot = cpu->main.slot;
	for (const struct ctf_late_event *event = first; event < end; event++)
		if (!append(s, &cpu->late, s->late_bytes.data + event->offset, event->size, err))
			return false;
	return flush(s, &cpu->late, err);
}

static bool write_late(struct ctf_streams *s, struct reel_error *err)
{
	array_sort(&s->late, compare_late);
	for (size_t first = 0, end = 0; first < s->late.count; first = end) {
		while (end < s->late.count && s->late.items[end].cpu == s->late.items[first].cpu)
			end++;
		if (!write_late_run(s, s->late.items + first, s->late.items + end, err))
			return false;
	}
	s->late.count = s->late_bytes.size = 0;
	return true;
}

static bool add_late(struct ctf_streams *s, uint32_t cpu, const uint8_t *event, size_t size,
		     struct reel_error *err)
{
	/* Half is for the events, a quarter for their index, and a quarter for qsort's copy of
	 * it. */
	size_t max_bytes = s->late_limit / 2, max_events = max_bytes / 2 / sizeof *s->late.items;

	if ((s->late.count == max_events || s->late_bytes.size + size > max_bytes) &&
	    !write_late(s, err))
		return false;
	if (!s->late.count &&
	    !(array_reserve(&s->late, max_events) && buffer_room(&s->late_bytes, max_bytes)))
		return fail_no_memory(err);
	s->late.items[s->late.count++] = (struct ctf_late_event){
		.time = ctf_event_time(event),
		.cpu = cpu,
		.size = size,
		.offset = s->late_bytes.size,
	};
	put_bytes(&s->late_bytes, event, size);
	return buffer_check(&s->late_bytes, err);
}

static bool packets_are_too_small(const struct ctf_streams *s)
{
	return PACKET_HEADER_SIZE + s->largest_event > s->packet_size;
}

bool ctf_streams_add(struct ctf_streams *streams, uint32_t cpu, const uint8_t *event, size_t size,
		     struct reel_error *err)
{
	streams->largest_event = MAX(streams->largest_event, size);
	/* The conversion will fail; continue only to find the largest event for the message. */
	if (unlikely(packets_are_too_small(streams)))
		return true;
	struct cpu_streams *own = streams_of(streams, cpu, err);
	if (unlikely(!own))
		return false;
	if (unlikely(ctf_event_time(event) < own->main.last_time))
		return add_late(streams, cpu, event, size, err);
	return append(streams, &own->main, event, size, err);
}

bool ctf_streams_add_loss(struct ctf_streams *streams, uint32_t cpu, uint64_t time, uint64_t count,
			  struct reel_error *err)
{
	struct cpu_streams *own = streams_of(streams, cpu, err);

	if (!own)
		return false;
	struct ctf_stream *stream = &own->main;
	time = MAX(time, stream->last_time);
	/* Readers report the increase between packets, so an earlier packet must exist. */
	if (!stream->file && !open_packet(streams, stream, time, 0, err))
		return false;
	stream->discarded += MIN(count, INT64_MAX - stream->discarded);
	if (!open_packet(streams, stream, time, 0, err))
		return false;
	close_packet(stream);
	return true;
}

bool ctf_streams_finish(struct ctf_streams *streams, struct reel_error *err)
{
	if (!packets_are_too_small(streams))
		return write_late(streams, err) && flush_all(streams, err);
	fail(err, REEL_INVALID, "a packet of %" PRIu64 " bytes cannot hold the largest event",
	     streams->packet_size);
	return advise(err, "use at least --packet-size %zu",
		      PACKET_HEADER_SIZE + streams->largest_event);
}
