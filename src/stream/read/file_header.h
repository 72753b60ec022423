/* Parses a recording's header and, in file format, the attr and feature sections. */
#pragma once

#include "format/metadata.h"
#include "stream/read/scanner.h"

struct file_header {
	bool is_pipe;
	bool is_unfinished;  /* the writer never stored the data size */
	bool has_data_files; /* it is the `data` file of a directory recording */
	struct data_range data;
};

/* Reads the header anew. Returns where its data section ends, or 0 while it is a pipe's. */
uint64_t file_header_sealed_end(const struct byte_source *source);

bool has_perf_magic(const struct byte_source *source);
/* Explains why the source does not start with a perf.data header. Always returns false. */
bool fail_no_header(struct byte_source *source, struct reel_error *err);

/* Fills the metadata from the header and its sections. Missing or damaged sections are reported to
 * `errors`. Fails only if the records cannot be located. */
bool file_header_read(struct byte_source *source, struct file_header *header,
		      struct metadata *metadata, struct read_errors *errors,
		      struct reel_error *err);
