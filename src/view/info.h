/* What a recording is, for people and for programs. The reader has been read to its end. */
#pragma once

#include "view/summary.h"

void put_info_text(struct buffer *b, const struct reader *reader, const struct summary *summary);
void put_info_json(struct buffer *b, const struct reader *reader, const struct summary *summary);
