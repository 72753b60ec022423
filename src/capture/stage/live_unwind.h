/* Replaces a sample's registers and stack copy with the callers that they lead to. */
#pragma once

#include "base/buffer.h"
#include "capture/stage/map_history.h"
#include "format/sample.h"
#include "unwind/unwind.h"

/* Puts the sample in its written layout, and gives why its stack ends where it does. */
enum stack_end unwind_live(struct buffer *out, const struct record *record,
			   const struct sample *sample, struct unwinder *unwinder,
			   struct map_history *history);
