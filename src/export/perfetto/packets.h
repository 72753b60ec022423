/* The field numbers of Perfetto's trace.proto that we write. */
#pragma once

#include "base/protobuf.h"

enum { TRACE_PACKET = 1 };

enum {
	PACKET_FTRACE = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_SYSTEM = 45,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK = 60,
	PACKET_SAMPLE = 66,
};

enum { SEQUENCE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
/* Each sampled event has a sequence of its own, because a sequence has one timebase. */
enum { MAIN_SEQUENCE = 1, FIRST_SAMPLE_SEQUENCE = 2 };

/* Add the payload, and then pass the result to proto_end. A time of 0 is left out. */
static inline size_t begin_packet(struct buffer *b, uint64_t time, uint32_t sequence)
{
	size_t start = proto_begin(b, TRACE_PACKET);

	put_proto_varint(b, PACKET_TIME, time);
	put_proto_varint(b, PACKET_SEQUENCE, sequence);
	return start;
}
