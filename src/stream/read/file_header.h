/* The start of a recording and, in file format, all that it points to but the records. */
#pragma once

#include "format/metadata.h"
#include "stream/read/scanner.h"

struct file_header {
	bool is_pipe;
	bool is_unfinished; /* its writer never said where the data ends */
	bool has_siblings;  /* it belongs in a directory */
	struct data_range data;
};

bool has_perf_magic(const struct byte_source *source);
/* Explains why the source does not start with a perf.data header. Always returns false. */
bool fail_no_header(struct byte_source *source, struct reel_error *err);

/* Fills the metadata as far as the header leads. What is missing or broken is noted in `faults`;
 * it fails only when there is no way to the records. */
bool file_header_read(struct byte_source *source, struct file_header *header,
		      struct metadata *metadata, struct faults *faults, struct reel_error *err);
