/* Formats a recording's header in the layout of `perf report --header`. */
#pragma once

#include "stream/read/reader.h"

/* `in_full` adds the topology and the caches, as perf's -I does. */
void put_header(struct buffer *b, const struct reader *reader, bool in_full);
/* Appends, for example, "{cycles,instructions}". */
void put_event_group(struct buffer *b, const struct metadata *metadata,
		     const struct event_group *group);
