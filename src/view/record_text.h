/* One record as a line in perf's words: "PERF_RECORD_COMM exec: sleep:42/42". */
#pragma once

#include "format/metadata.h"
#include "format/sample.h"

/* Without a newline. Names and paths are made printable. */
void put_record_text(struct buffer *b, const struct metadata *metadata,
		     const struct record *record);
/* The same, for a sample that has been decoded. */
void put_sample_text(struct buffer *b, const struct record *record, const struct sample *sample);
