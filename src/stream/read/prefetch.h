/* Runs a scanner on its own thread, slightly ahead of the consumer of its spans. */
#pragma once

#include "stream/read/scanner.h"

struct prefetch;

/* The thread owns the scanner until prefetch_stop. The scanner's source must not block for long. */
struct prefetch *prefetch_start(struct scanner *scanner, struct reel_error *err);
bool prefetch_next(struct prefetch *prefetch, struct record_span *span);
/* Accepts NULL. */
void prefetch_stop(struct prefetch *prefetch);
