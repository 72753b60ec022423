/* Formats a record as one line, as perf does: "PERF_RECORD_COMM exec: sleep:42/42". */
#pragma once

#include "format/metadata.h"
#include "format/sample.h"

/* Appends no newline. Names and paths are escaped for a terminal. */
void put_record_text(struct buffer *b, const struct metadata *metadata,
		     const struct record *record);
/* Like put_record_text, for a sample that is already decoded. */
void put_sample_text(struct buffer *b, const struct record *record, const struct sample *sample);
