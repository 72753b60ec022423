/* Writes the stream files of a CTF trace, one per CPU, in a fixed amount of memory. Timestamps must
 * not decrease within a stream. Late events are buffered, sorted, and written to extra streams of
 * the same CPU, which readers merge. No timestamp is ever changed. */
#pragma once

#include "base/cursor.h"
#include "base/output_dir.h"

enum {
	CTF_UUID_SIZE = 16,
	CTF_MAX_CPUS = 8192,	    /* the kernel's own limit */
	CTF_EVENT_HEADER_SIZE = 12, /* u32 class, u64 time */
	CTF_MAX_EVENT = 1 << 20,
	CTF_STREAMS_MIN_MEMORY = 6 << 20,
};

#define CTF_STREAM_PREFIX "perf_stream_"

struct ctf_streams;

struct ctf_streams *ctf_streams_new(const struct output_dir *directory, const uint8_t *uuid,
				    uint64_t packet_size, uint64_t memory, struct reel_error *err);
/* Accepts NULL. */
void ctf_streams_free(struct ctf_streams *streams);

static inline uint64_t ctf_event_time(const uint8_t *event)
{
	return load_u64(event + 4, false);
}

/* `event` is the header and the fields. `cpu` must be less than CTF_MAX_CPUS. */
bool ctf_streams_add(struct ctf_streams *streams, uint32_t cpu, const uint8_t *event, size_t size,
		     struct reel_error *err);
/* Readers will report these as discarded between the CPU's last event and this time. */
bool ctf_streams_add_loss(struct ctf_streams *streams, uint32_t cpu, uint64_t time, uint64_t count,
			  struct reel_error *err);
/* If an event was too large for a packet, fails and advises a size that fits all events. */
bool ctf_streams_finish(struct ctf_streams *streams, struct reel_error *err);
