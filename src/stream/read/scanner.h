/* Walks the data of a recording, file by file, and gives its records in spans. A compressed record
 * is followed by what it holds. */
#pragma once

#include "base/array.h"
#include "stream/read/source.h"
#include "stream/read/unpacker.h"

struct data_range {
	uint64_t start, end; /* `end` may be UNKNOWN_SIZE */
	bool ends_whole;     /* where a record does */
};

typedef ARRAY(char *) path_list;

/* Set the fields of the first group, and leave the rest zero. */
struct scanner {
	struct byte_source *source; /* stays the caller's */
	const path_list *siblings;  /* files of bare records, read after it; may be NULL */
	bool swap;
	bool drops_aux;		   /* as in the framer */
	bool leaves_stream_open;   /* another recording will go on with the zstd stream */
	struct unpacker *unpacker; /* made when first needed, unless one is handed over */

	/* These may be set at any time, to have whole frames unpacked ahead of their turn. */
	unsigned workers;
	size_t lookahead_memory;

	struct faults faults;
	_Atomic uint64_t stored_done; /* for progress */
	struct framer framer;
	struct lookahead *lookahead;
	struct byte_source *sibling;
	size_t siblings_opened;
	uint64_t read_offset, stored_before;
	enum { SCAN_RECORDS, SCAN_STREAM_END, SCAN_DONE } stage;
};

bool scanner_start(struct scanner *scanner, struct data_range range, struct reel_error *err);
bool scanner_next(struct scanner *scanner, struct record_span *span);
/* Release the blocks of its spans first. Accepts a zeroed scanner. */
void scanner_free(struct scanner *scanner);
