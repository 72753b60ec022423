/* Fetches files from the servers in DEBUGINFOD_URLS. The client library links curl and TLS, which
 * would slow every start, so it is loaded with dlopen() on request. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

enum debuginfod_kind { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_FILE };

/* Fails if the client library is not installed or DEBUGINFOD_URLS is empty. */
bool debuginfod_check(struct reel_error *err);
/* Both return an fd, or -1, and may block on the network. */
int debuginfod_fetch(const struct build_id *id, enum debuginfod_kind kind);
int debuginfod_fetch_source(const struct build_id *id, const char *path);
