/* Cuts a stream of bytes into whole records, and finds its place again after damage. It reads
 * nothing itself: its owner fills the window whenever framer_next is false. */
#pragma once

#include "stream/read/faults.h"
#include "stream/read/window.h"

#define MAX_PAYLOAD (UINT64_C(4096) * MIB)
#define MAX_PACKED_RECORD (16 * MIB)

/* Whole records in a row. */
struct record_span {
	struct block *block; /* held for whoever is given the span */
	const uint8_t *bytes;
	size_t size;
	uint64_t offset;
	bool is_compressed;
	bool follows_gap; /* enough was lost just before it to have held a compressed record */
	const char *file_name;
	/* Unless this is 0, there is one record, whose type and size are these and not necessarily
	 * its header's. The rest of the span is its payload. */
	uint32_t lone_type, lone_size;
};

struct framer {
	struct window window;
	struct faults *faults;
	bool swap;
	bool is_compressed; /* the bytes come from zstd, so `offset` is its owner's to keep */
	bool is_eager;	    /* more bytes may be long in coming */
	bool drops_aux;	    /* an AUXTRACE record that outruns the window is passed over */
	bool ends_whole;    /* the stream is known to end where a record does */
	uint64_t offset;    /* of the window's first byte */
	uint64_t to_come;   /* bytes not yet in the window; UINT64_MAX when unknown */
	uint64_t lost_size, total_lost; /* bytes stepped over: since the last span, and in all */

	uint64_t to_drop;     /* what is left of such a record */
	uint32_t vendor_type; /* of the last record, if that was one of Google's */
	size_t doubt_at;      /* how far into a doubtful record no other has been found */
	struct {
		bool is_on, after_overrun, only_text, only_zeros;
		uint64_t from;
	} search;
};

/* False when it needs more bytes, or once there are none to come, at the end. */
bool framer_next(struct framer *framer, struct record_span *span);
/* Forgets any part of a record, to start on other bytes. */
void framer_restart(struct framer *framer);
