/* Splits a byte stream into records, and resynchronizes after damage. It does no I/O: its owner
 * refills the window whenever framer_next returns false. */
#pragma once

#include "stream/read/read_errors.h"
#include "stream/read/window.h"

#define MAX_PAYLOAD (UINT64_C(4096) * MIB)
#define MAX_DECOMPRESSED_RECORD (16 * MIB)

/* A sequence of complete, contiguous records. */
struct record_span {
	struct block *block; /* the receiver of the span owns this reference */
	const uint8_t *bytes;
	size_t size;
	uint64_t offset;
	bool is_compressed;
	bool follows_gap; /* the bytes skipped just before could have held a compressed record */
	const char *file_name;
	/* If single_type is not 0, the span is one record with this type and size, which may differ
	 * from its header's. The rest of the span is its payload. */
	uint32_t single_type, single_size;
};

struct framer {
	struct read_window window;
	struct read_errors *errors;
	bool swap;
	bool is_compressed;	/* the bytes come from zstd, so the owner maintains `offset` */
	bool is_live;		/* the input is live, so do not wait to check the next header */
	bool drops_aux;		/* skip AUXTRACE records that do not fit in the window */
	bool ends_on_record;	/* the stream is known to end on a record boundary */
	uint64_t offset;	/* of the window's first byte */
	uint64_t bytes_pending; /* bytes not yet in the window; UINT64_MAX when unknown */
	uint64_t lost_size, total_lost; /* bytes skipped since the last span, and in total */

	uint64_t to_drop;     /* the bytes left of an AUXTRACE record being skipped */
	uint32_t vendor_type; /* the last record's type, if it was from Google's perf 3.3 */
	size_t suspect_at;    /* how far a suspect record has been searched for other records */
	struct {
		bool is_active, after_overrun, only_text, only_zeros;
		uint64_t from;
	} search;
};

/* Returns false when it needs more bytes, or at the end if bytes_pending is 0. */
bool framer_next(struct framer *framer, struct record_span *span);
/* Discards any partial record, so that the framer can start on other bytes. */
void framer_restart(struct framer *framer);
