/* Runs a scanner on a thread of its own, a little ahead of whoever takes its spans. */
#pragma once

#include "stream/read/scanner.h"

struct prefetch;

/* The scanner belongs to the thread until prefetch_stop. Its source must never block for long. */
struct prefetch *prefetch_start(struct scanner *scanner, struct reel_error *err);
bool prefetch_next(struct prefetch *prefetch, struct record_span *span);
/* Accepts NULL. */
void prefetch_stop(struct prefetch *prefetch);
