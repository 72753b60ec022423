/* Fetches files from the servers in DEBUGINFOD_URLS. The client library brings curl and TLS with
 * it, which would slow every start, so it is loaded only when it is asked for. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

enum debuginfod_kind { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_FILE };

/* Fails if there is no client library, or no server is named. */
bool debuginfod_check(struct reel_error *err);
/* A descriptor, or -1. It may wait for the network. */
int debuginfod_fetch(const struct build_id *id, enum debuginfod_kind kind);
