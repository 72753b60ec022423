/* Scans the data of a recording, file by file, and returns its records in spans. A compressed
 * record is followed by the records inside it. */
#pragma once

#include "base/array.h"
#include "stream/read/record_decompressor.h"
#include "stream/read/source.h"

struct data_range {
	uint64_t start, end; /* `end` may be UNKNOWN_SIZE */
	bool ends_on_record; /* `end` is on a record boundary */
	bool may_be_sealed;  /* it is a file in pipe format, which its recorder may yet seal */
};

typedef ARRAY(char *) path_list;

/* The caller sets the first group of fields, and zeroes the rest. */
struct scanner {
	struct byte_source *source;  /* not owned */
	const path_list *data_files; /* headerless files to read after it; may be NULL */
	bool swap;
	bool drops_aux;		 /* as in the framer */
	bool leaves_stream_open; /* the next recording continues the zstd stream */
	struct record_decompressor
		*decompressor; /* created on demand, unless the caller provides one */

	/* These may be set at any time, to decompress complete frames ahead on worker threads. */
	unsigned workers;
	size_t lookahead_memory;

	struct read_errors errors;
	_Atomic uint64_t stored_done; /* input bytes read, for progress */
	struct framer framer;
	struct lookahead *lookahead;
	struct byte_source *data_file;
	size_t data_files_opened;
	uint64_t read_offset, stored_before;
	bool may_be_sealed;
	enum { SCAN_RECORDS, SCAN_STREAM_END, SCAN_DONE } stage;
};

bool scanner_start(struct scanner *scanner, struct data_range range, struct reel_error *err);
bool scanner_next(struct scanner *scanner, struct record_span *span);
/* Drop all references to its spans' blocks first. Accepts a zeroed scanner. */
void scanner_free(struct scanner *scanner);
