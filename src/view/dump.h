/* Formats a record with its offset and all of its fields, in the layout of `perf report -D`. */
#pragma once

#include "format/metadata.h"

/* Records of unknown types are shown in hex even without `with_hex`. */
void put_record_dump(struct buffer *b, const struct metadata *metadata, const struct record *record,
		     bool with_hex);
