/* The output of `info`, as text and as JSON. The reader must have been read to its end. */
#pragma once

#include "view/summary.h"

void put_info_text(struct buffer *b, const struct reader *reader, const struct summary *summary);
void put_info_json(struct buffer *b, const struct reader *reader, const struct summary *summary);
